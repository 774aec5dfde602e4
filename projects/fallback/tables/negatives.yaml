# Ours: a model for each kind of negative, and one for unseen films.
extends: generation.yaml
tasks:
  paper: -t cdg_parlai:cmu_dog_unanswerable --cdg-negatives paper
  matched: -t cdg_parlai:cmu_dog_unanswerable --cdg-negatives matched
  realistic: -t cdg_parlai:cmu_dog_unanswerable --cdg-negatives realistic
  unseen_films: -t cdg_parlai:cmu_dog_unanswerable --cdg-negatives realistic --cdg-split unseen_films
against: constant reply
columns:
  Accuracy: verdict_acc
  Recall+: recall+
  AUROC: auroc
rows:
  Bottleneck, with our word marks:
    train: -m cdg_parlai:fallback -o $budget --answer-small-talk false --wording unchecked
    flags: --verdict-only true
