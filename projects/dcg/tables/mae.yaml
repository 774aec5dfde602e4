# The DCG paper's Tables 4 and 8: judges against people's ratings.
# projects/judges/README.md shows how to write ratings.jsonl.
extends: dailydialog.yaml
tasks:
  both: -t cdg_parlai:dailydialog_cg,cdg_parlai:convai2_cg --cdg-split judge
train: -tstep $mae_steps -vstep $mae_steps -vme 64 --cdg-balance 0.5
report: --ratings ratings.jsonl
against: MAE
columns:
  Spearman, emotion: spearman/emotion/emotion_score
  Spearman, act: spearman/act/act_score
  Spearman, persona: spearman/uses_persona/persona_score
  Pearson, emotion: pearson/emotion/emotion_score
  Pearson, act: pearson/act/act_score
  Pearson, persona: pearson/uses_persona/persona_score
  Kendall, emotion: kendall/emotion/emotion_score
  Kendall, act: kendall/act/act_score
  Kendall, persona: kendall/uses_persona/persona_score
rows:
  Classifier:
    metric: judge
    paper: [0.49, 0.41]
  P-SIM:
    metric: sim
    paper: ["", "", 0.01]
  P-NLI:
    metric: nli
    paper: ["", "", -0.07]
  CTRLEval:
    metric: ctrleval
    paper: [0.70, 0.34, 0.36]
  MAE:
    train: -m cdg_parlai:mae -o cdg_parlai/mae/paper
    paper: [0.75, 0.47, 0.58]
  MAE without prompts:
    model: cdg_parlai/mae/no_prompt
    paper: [0.48, -0.21, 0.26]
  MAE on BART:
    train: -m cdg_parlai:mae -o cdg_parlai/mae/bart
    paper: [0.74, 0.44, 0.58]
  MAE, template 1:
    train: -m cdg_parlai:mae -o cdg_parlai/mae/t1
    paper: [0.77, 0.47, 0.62]
  MAE, template 2:
    train: -m cdg_parlai:mae -o cdg_parlai/mae/t2
    paper: [0.71, 0.41, 0.58]
  Ours, with value evidence:
    train: -m cdg_parlai:mae
  Ours, as in the zoo:
    metric: mae
