# How much training CoCon needs. Its authors' warm-up alone is 32,000 examples.
extends: dailydialog.yaml
report: -dt test -ne $turns --grid-contexts 32 --metrics judge,outside,language
against: Pretrained
columns:
  Grid E-ACC: grid/emotion_acc
  Grid E-ACC, second judge: grid/emotion_outside_acc
  Grid A-ACC: grid/act_acc
rows:
  Pretrained:
    train: -m cdg_parlai:pretrained -o $budget -tstep 1
  As in the main table:
    train: -m cdg_parlai:cocon -o $budget
  A short history:
    train: -m cdg_parlai:cocon -o $budget --text-truncate 10
  The whole warm-up:
    train: -m cdg_parlai:cocon -o $budget --text-truncate 10 --cdg-balance 0 -bs 16 -tstep 2000 -vstep 2000
