# fast.ai's ten ImageNet classes: 9,469 training and 3,925 validation photographs of 160 pixels.
implementation: dawnbench.tasks.imagenet.task.Imagenette
metric: top1
target: 0.90
time_limit: 172800
batch_size: 100
fingerprint: null # not known, so only the archive below is official
audit:
  alter: dawnbench.tasks.altering.pixels
  thin: dawnbench.tasks.thinning.class_folders
  ceiling: 0.75
downloads:
  - file: imagenette2-160.tgz
    megabytes: 99
    checksums: [md5:e793b78cc4c9e9a4ccc0c1155377a412]
    urls:
      - https://s3.amazonaws.com/fast-ai-imageclas/imagenette2-160.tgz
