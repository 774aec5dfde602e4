#!/usr/bin/env bash
# Rebuilds a zoo model: train.sh dailydialog|persona [more flags for parlai train_model]
set -euo pipefail
name=${1:-}
case $name in
dailydialog)
    recipe=(-t cdg_parlai:dailydialog_cg --cdg-split clean --cdg-balance 0.6 -tstep 700 -vstep 700)
    ;;
persona)
    recipe=(-t cdg_parlai:convai2_cg --cdg-split every_turn -tstep 250 -vstep 250 -vme 64)
    recipe+=(--pseudo-combinations 1 --disentanglement-weight 0.03 --guidance 0)
    ;;
*) echo "usage: $0 dailydialog|persona [flags]" >&2 && exit 2 ;;
esac
shift
parlai train_model -m cdg_parlai:dcg --text-truncate 48 --label-truncate 64 --skip-generation true \
    --model-file "models/$name/model" "${recipe[@]}" "$@"
