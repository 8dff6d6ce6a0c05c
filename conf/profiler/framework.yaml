# The framework's own profiler: torch.profiler or tf.profiler. `make profile` uses it by default.
name: framework
skip: 10       # steps before the window, for caches and queues to settle
steps: 20      # the window, which is timed; as many steps again are then traced
stop: false    # end training after the window, as `make profile` does
command: []    # a program that wraps the entry's command; {folder} and {mode} are filled in
install: null  # what to do when that program is missing
