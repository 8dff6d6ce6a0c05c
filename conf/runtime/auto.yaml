# Docker where it can be used; otherwise the reference entries, and only those, run locally.
name: auto
flavour: null      # cpu, cuda or cuda12; null: chosen from the device and the driver
base_image: null   # a Debian image with Python; null: the one of `make base-image`, else the public one
python: null       # a local run's interpreter; null: a cached virtual environment
