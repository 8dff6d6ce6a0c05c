# Krizhevsky 2009: 50,000 training and 10,000 validation images of 32 x 32 pixels.
implementation: dawnbench.tasks.cifar10.Cifar10
metric: top1
target: 0.94
time_limit: 172800
batch_size: 500
fingerprint: ea2e640688dc7af54fc156f0c28270e8392aa6164da18436fbd893744ad8a7cd
audit:
  alter: dawnbench.tasks.altering.pixels
  thin: dawnbench.tasks.thinning.arrays
  ceiling: 0.75
downloads:
  - file: cifar-10-binary.tar.gz
    megabytes: 170
    checksums: [sha256:c4a38c50a1bc5f3a1c5537f2155ab9d68f9f25eb1ed8d9ddda3db29a59bca1dd]
    urls:
      - https://www.cs.toronto.edu/~kriz/cifar-10-binary.tar.gz
      - https://mindspore-website.obs.cn-north-4.myhuaweicloud.com/notebook/datasets/cifar-10-binary.tar.gz
also_from:
  - [cifar-10-python.tar.gz]
  - [data_batch_1.bin, data_batch_2.bin, data_batch_3.bin, data_batch_4.bin, data_batch_5.bin, test_batch.bin]
  - [data_batch_1, data_batch_2, data_batch_3, data_batch_4, data_batch_5, test_batch]
