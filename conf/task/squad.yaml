# SQuAD 1.1 (Rajpurkar et al. 2016): 87,599 training and 10,570 validation questions.
implementation: dawnbench.tasks.squad.Squad
metric: f1
target: 0.75
time_limit: 172800
batch_size: 2000
fingerprint: 2dec418e34ff2750341fa7bb3eff6b0574907b5ec6dcbdee2f31c24e9ba2358c
audit:
  alter: dawnbench.tasks.altering.questions
  margin: 0.02 # one more word changes a question more than one level does a pixel
  thin: dawnbench.tasks.thinning.paragraphs
  ceiling: 0.55
downloads:
  - file: train-v1.1.json
    megabytes: 30
    checksums: [sha256:3527663986b8295af4f7fcdff1ba1ff3f72d07d61a20f487cb238a6ef92fd955]
    urls:
      - https://rajpurkar.github.io/SQuAD-explorer/dataset/train-v1.1.json
      - https://raw.githubusercontent.com/rajpurkar/SQuAD-explorer/master/dataset/train-v1.1.json
  - file: dev-v1.1.json
    megabytes: 5
    checksums: [sha256:95aa6a52d5d6a735563366753ca50492a658031da74f301ac5238b03966972c9]
    urls:
      - https://rajpurkar.github.io/SQuAD-explorer/dataset/dev-v1.1.json
      - https://raw.githubusercontent.com/rajpurkar/SQuAD-explorer/master/dataset/dev-v1.1.json
also_from:
  - [train-v1.1.json.gz, dev-v1.1.json.gz]
  - [train-v1.1.json.gz, dev-v1.1.json]
  - [train-v1.1.json, dev-v1.1.json.gz]
assets:
  - file: glove.6B.zip
    megabytes: 862
    members: [glove.6B.50d.txt, glove.6B.100d.txt, glove.6B.200d.txt, glove.6B.300d.txt]
    # Either checksum passes. Hugging Face's files are reported to have one more line, for <unk>.
    checksums:
      - sha256:6471382cdd837544bf3ac72497a38715e845897d265b2b424b4761832009c837
      - md5:056ea991adb4740ac6bf1b6d9b50408b
    urls:
      - https://huggingface.co/stanfordnlp/glove/resolve/main/glove.6B.zip
      - https://nlp.stanford.edu/data/glove.6B.zip
