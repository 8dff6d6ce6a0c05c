"""The code that runs a loader in its container. It imports only `dawnbench.entry`."""
