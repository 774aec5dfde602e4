#!/usr/bin/env bash
# Rebuilds a zoo judge: train.sh judge|mae [more flags for parlai train_model]
set -euo pipefail
name=${1:-}
case $name in
judge)
    flags=(-m cdg_parlai:classifier -t cdg_parlai:dailydialog_cg --backbone FacebookAI/roberta-base)
    flags+=(-lr 7e-4 -tstep 400 -vstep 200 -vme -1)
    ;;
mae)
    flags=(-m cdg_parlai:mae -t "cdg_parlai:dailydialog_cg,cdg_parlai:convai2_cg")
    flags+=(--multitask-weights "5,1" -tstep 600 -vstep 200)
    ;;
*) echo "usage: $0 judge|mae [flags]" >&2 && exit 2 ;;
esac
shift
parlai train_model --cdg-split judge --cdg-balance 0.5 --label-truncate 96 \
    --model-file "models/$name/model" "${flags[@]}" "$@"
