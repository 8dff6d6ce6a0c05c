# ILSVRC 2012: 1,281,167 training and 50,000 validation photographs of 1,000 classes.
implementation: dawnbench.tasks.imagenet.task.ImageNet
metric: top5
target: 0.93
time_limit: 1209600 # two weeks: the 2017 seed entry took ten days
batch_size: 100
fingerprint: null # not known, so only the archives below are official
audit:
  alter: dawnbench.tasks.altering.pixels
  thin: dawnbench.tasks.thinning.class_folders
  ceiling: 0.75
downloads: # without URLs: ImageNet's terms have each user fetch them from image-net.org
  - file: ILSVRC2012_img_train.tar
    checksums: [md5:1d675b47d978889d74fa0da5fadfb00e]
    urls: []
  - file: ILSVRC2012_img_val.tar
    checksums: [md5:29b22e2961454d5413ddabcf34fc5622]
    urls: []
  - file: ILSVRC2012_devkit_t12.tar.gz
    checksums: [md5:fa75699e90414af021442c21a62c3abf]
    urls: []
