"""The profiler's code in an entry's process. It imports only `dawnbench.entry`."""
