# Ours: the paper's order of attributes and history against the faster one.
extends: dailydialog.yaml
report: -dt test -ne $turns --grid-contexts 16 --metrics judge,outside,language
against: After the history
columns:
  Grid emotion: grid/emotion_acc
  Grid emotion, second judge: grid/emotion_outside_acc
  Grid act: grid/act_acc
  E-ACC: emotion_acc
  A-ACC: act_acc
  BLEU-1: bleu-1
rows:
  After the history:
    train: -m cdg_parlai:dcg -o $dailydialog_presets --attribute-position after-history
  Before the history:
    train: -m cdg_parlai:dcg -o $dailydialog_presets --attribute-position prefix
