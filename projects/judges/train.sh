#!/usr/bin/env bash
# Rebuilds a zoo judge: train.sh judge|outside_judge|mae [more flags for parlai train_model]
set -euo pipefail
name=${1:-}
case $name in
judge)
    flags=(-m cdg_parlai:classifier -t cdg_parlai:dailydialog_cg --backbone FacebookAI/roberta-base)
    flags+=(--cdg-split neutral --cdg-balance 0.6 --skip-unseen-pairs true)
    flags+=(-lr 7e-4 -tstep 450 -vstep 450 -vme 256 --label-truncate 48)
    ;;
outside_judge)
    flags=(-m cdg_parlai:classifier -t cdg_parlai:goemotions --cdg-balance 0.7)
    flags+=(-lr 1e-3 -tstep 400 -vstep 400 -vme 256 --label-truncate 48)
    ;;
mae)
    flags=(-m cdg_parlai:mae -t "cdg_parlai:dailydialog_cg,cdg_parlai:synthetic_persona_chat")
    flags+=(--cdg-split judge --cdg-balance 0.5 --label-truncate 96)
    flags+=(--multitask-weights "5,1" -tstep 600 -vstep 200)
    ;;
*) echo "usage: $0 judge|outside_judge|mae [flags]" >&2 && exit 2 ;;
esac
shift
parlai train_model --model-file "models/$name/model" "${flags[@]}" "$@"
