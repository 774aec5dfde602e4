# Ours: the paper's order of attributes and history against the faster one.
extends: dailydialog.yaml
against: prefix, equal steps
rows:
  prefix, equal steps:
    train: -m cdg_parlai:dcg -o $dailydialog_presets --attribute-position prefix
  after-history, equal steps:
    train: -m cdg_parlai:dcg -o $dailydialog_presets --attribute-position after-history
  prefix, equal time:
    train: -m cdg_parlai:dcg -o $dailydialog_presets --attribute-position prefix -tstep -1 -eps -1 -ttim $seconds
  after-history, equal time:
    train: -m cdg_parlai:dcg -o $dailydialog_presets --attribute-position after-history -tstep -1 -eps -1 -ttim $seconds
