#!/usr/bin/env bash
# Rebuilds a zoo model: train.sh dailydialog|persona [more flags for parlai train_model]
set -euo pipefail
name=${1:-}
case $name in
dailydialog)
    recipe=(-t cdg_parlai:dailydialog_cg --cdg-split clean --cdg-written-replies only)
    recipe+=(-bs 12 -tstep 1000)
    ;;
persona)
    recipe=(-t cdg_parlai:synthetic_persona_chat --cdg-written-replies also)
    recipe+=(-bs 16 -tstep 600 --attribute-position prefix --task-prompt-length 8 --guidance 0)
    ;;
*) echo "usage: $0 dailydialog|persona [flags]" >&2 && exit 2 ;;
esac
shift
parlai train_model -m cdg_parlai:dcg --text-truncate 48 --label-truncate 64 --skip-generation true \
    --pseudo-combinations 0 -vstep 1000 -vme 16 \
    --model-file "models/$name/model" "${recipe[@]}" "$@"
