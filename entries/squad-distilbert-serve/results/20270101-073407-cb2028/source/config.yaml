# make entry ENTRY=squad-distilbert-serve
# The baseline is ARGS='recipe=stock engine=onnx'.
defaults:
  - _self_
  - recipe: fast
  - engine: onnx-int8

by_device:
  cuda: [engine=cuda-graphs]

task: squad
cpu_threads: 0 # 0 is one for each core
training_items: 20000 # for the words' rarity and the threshold; the model reads none of them

assets:
  model:
    huggingface: distilbert/distilbert-base-cased-distilled-squad
    revision: 564e9b582944a57a3e586bbb98fd6f0a4118db7f
    files: [model.safetensors, tokenizer.json]

tokens: # at most
  window: 384 # the question, a part of the passage and three markers
  overlap: 128 # of one part with the next
  question: 64
  answer: 30

f1: # sentences are kept for (target + allowance) / stock of the training answers
  target: 0.75
  stock: 0.87 # the model card's
  allowance: 0.04 # for int8, and for reading a sentence without its neighbours

smoke:
  cpu_threads: 1
  assets: {model: null}
