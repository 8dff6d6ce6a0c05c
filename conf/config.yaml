# The harness's settings. Override any of them: make entry ARGS='runs=5 instance=g5.xlarge'
defaults:
  - runtime: auto
  - profiler: null    # framework, nsys or dlprof
  - _self_

device: auto          # auto, cpu or cuda
gpus: null            # how many, or which ([2,3]); with device=cpu, that many stand-ins on the CPU
runs: 1
seed: null            # null: the referee draws it
smoke: false          # tiny generated data and the entry's `smoke:` block
smoke_first: true     # try `load` on a smoke checkpoint before the real training
audit: true           # false skips the audit, which unranks the run
watch: false          # score beside training, and stop at the target
debug: false          # a local, watched run without time limits, in which breakpoint() works
target: null          # null: the task's
time_limit: null      # seconds on the clock; null: the task's
checkpoint: null      # a run's folder: score and time it again without training
resume: null          # a run's folder: go on from its last checkpoint
output: results

price_per_hour: null  # your own, in US dollars. Costs rank only with instance=, a file of conf/instance
price_source: null    # where that price is published
price_date: null      # when it was read there, as YYYY-MM-DD

limits:                 # raising one of the first three, here or by an override, unranks a run
  setup_seconds: 1800   # from launch to run.start(), or to the end of prepare()
  load_seconds: 600     # importing the entry, or one load()
  answer_seconds: 600   # one batch of predictions
  memory_gib: null      # null: 90% of the machine in Docker, no limit locally
  processes: 4096       # an entry's processes and threads
  log_mib: 64           # each of an entry's logs
  disk_gib: 512         # all that one process keeps in its writable folders
