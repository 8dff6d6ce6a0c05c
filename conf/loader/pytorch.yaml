# A loader is this file, entries/_loaders/NAME.py and entries/_loaders/pins/NAME.txt.
name: pytorch
title: PyTorch DataLoader
package: torch                       # whose version the report shows
how: Pillow in persistent worker processes; whole batches of bytes through shared memory.
format: null                         # what `convert` writes; null if it reads the split as it is
convert_base: pytorch                # the image in which a run converts its split; or plain
convert_debian: []                   # packages that only `convert` needs
convert_optional: false              # true if `convert` is for class folders alone, and may decline
modes: [alone, model, ranks, filter] # and remote; the others are shown as unsupported
debian: []                           # packages that its image needs before pip
variables: {}                        # of its processes, such as those that turn telemetry off
options:                             # for the adapter, as `job.options`
  prefetch: 4
unavailable: null                    # or why it cannot be installed or run offline
