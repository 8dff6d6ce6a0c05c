# What plugs into a run: subclasses of dawnbench.run.plugins.Plugin.
profiler: dawnbench.profiling.plugin.Profiling
loader: dawnbench.loaders.plugin.Loading
