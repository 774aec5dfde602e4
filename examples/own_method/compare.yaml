# The example method beside the paper's DCG, CTRL and a prompted model, over three short seeds.
# The sample task has every turn under every combination, so it needs no grid.
tasks:
  sample: -t cdg_parlai:sample
seeds: [1, 2, 3]
train: -tstep 60 --label-truncate 32 --skip-generation true
report: --metrics judge,language --grid-contexts 0
against: CTRL
columns:
  Emotion: emotion_acc
  Act: act_acc
  Context fit: context_fit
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
