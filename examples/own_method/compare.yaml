# The example method beside DCG, CTRL and a prompted model, over three short seeds.
tasks:
  sample: -t cdg_parlai:sample
seeds: [1, 2, 3]
train: -tstep 60 --label-truncate 32 --skip-generation true
report: --metrics judge,language --grid-contexts 6
against: CTRL
columns:
  Emotion: emotion_acc
  Act: act_acc
  Grid emotion: grid/emotion_acc
  Grid act: grid/act_acc
  BLEU-1: bleu-1
rows:
  Pooled:
    train: -m pooled:PooledAgent
  DCG:
    train: -m cdg_parlai:dcg -o cdg_parlai/dcg/frozen
  CTRL:
    train: -m cdg_parlai:ctrl
  Prompted:
    model: HuggingFaceTB/SmolLM2-360M-Instruct
    flags: --label-truncate 32
