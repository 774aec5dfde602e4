# The DCG paper's Tables 4 and 8: judges against people's ratings. Unrated columns are left out.
extends: dailydialog.yaml
tasks:
  both: -t cdg_parlai:dailydialog_cg,cdg_parlai:convai2_cg --cdg-split judge
report: --ratings study/means.jsonl --metrics mae,ctrleval
against: MAE, paper
columns:
  Pearson, emotion: pearson/emotion control/emotion_mae
  Spearman, emotion: spearman/emotion control/emotion_mae
  Kendall, emotion: kendall/emotion control/emotion_mae
  CTRLEval's Spearman, emotion: spearman/emotion control/emotion_ctrleval
  Pearson, act: pearson/act control/act_mae
  Spearman, act: spearman/act control/act_mae
  Kendall, act: kendall/act control/act_mae
  CTRLEval's Spearman, act: spearman/act control/act_ctrleval
  Pearson, persona: pearson/persona control/persona_mae
  Spearman, persona: spearman/persona control/persona_mae
  Kendall, persona: kendall/persona control/persona_mae
  CTRLEval's Spearman, persona: spearman/persona control/persona_ctrleval
rows:
  MAE, paper:
    train: -m cdg_parlai:mae -o cdg_parlai/mae/paper -tstep $mae_steps
  MAE, bart:
    train: -m cdg_parlai:mae -o cdg_parlai/mae/bart -tstep $mae_steps
  MAE, t1:
    train: -m cdg_parlai:mae -o cdg_parlai/mae/t1 -tstep $mae_steps
  MAE, t2:
    train: -m cdg_parlai:mae -o cdg_parlai/mae/t2 -tstep $mae_steps
  MAE without prompts:
    model: cdg_parlai/mae/no_prompt
  The zoo's, with value evidence:
    model: zoo:cdg_parlai/mae/model
