"""ParlAI's inherited flags: each one works, or is refused by name."""

import argparse
from collections.abc import Mapping
from typing import Any, NoReturn

import torch
from parlai.core.opt import Opt
from parlai.core.params import ParlaiParser
from parlai.utils import logging

from cdg_parlai.core.errors import CdgError
from cdg_parlai.core.settings import flag

_REFUSED = {
    "use --dtype": "fp16 fp16_impl force_fp16_tokens",
    "the backbone brings its own tokenizer and embeddings": (
        "embedding_type embedding_projection special_tok_lst dict_initpath dict_language "
        "dict_max_ngram_size dict_minfreq dict_maxtokens dict_nulltoken dict_starttoken "
        "dict_endtoken dict_unktoken dict_tokenizer dict_lower dict_textfields dict_maxexs "
        "dict_include_valid dict_include_test bpe_debug bpe_vocab bpe_merge "
        "bpe_add_prefix_space bpe_dropout"
    ),
    "each line is a turn, written as --turn-format says": (
        "delimiter split_lines person_tokens add_p1_after_newln history_reversed "
        "history_add_global_end_token"
    ),
    "use --inference greedy, beam, topk or nucleus": "beam_delay lambda_decay omega_bound p_reset",
    "use --beam-block-ngram alone": "gpu_beam_blocking",
    "use --metrics bleu": "compute_tokenized_bleu",
    "use --display-add-fields token_losses": "verbose_topk",
    "no --lr-scheduler on offer reads it": "lr_scheduler_patience lr_scheduler_decay",
    "no optimizer on offer reads it": "nus",
    "the models read text only": "image_mode",
    "batches are prepared in the training process": "num_workers",
}
_CHOICES = {
    "ddp_backend": ("ddp", None),
    "lr_scheduler": ("linear", "cosine", "invsqrt", "none"),
}
# Flags that act only under certain values of another.
_DEPENDENT = {
    "momentum": ("optimizer", "sgd rmsprop"),
    "nesterov": ("optimizer", "sgd"),
    "adafactor_eps": ("optimizer", "adafactor"),
    "betas": ("optimizer", "adam adamw adamax adafactor"),
    "adam_eps": ("optimizer", "adam adamw adamax"),
    "invsqrt_lr_decay_gamma": ("lr_scheduler", "invsqrt"),
}


def given(opt: Opt) -> Mapping[str, Any]:
    """The settings that came from the command line or a preset, not from a default."""
    return opt.get("override") or {}


def is_training_script(partial_opt: Opt | None) -> bool:
    return "max_train_steps" in (partial_opt or {})


def check_inherited(opt: Opt, defaults: Mapping[str, Any]) -> None:
    for advice, keys in _REFUSED.items():
        for key in keys.split():
            if key in opt and opt[key] != defaults.get(key, opt[key]):
                raise CdgError(f"{flag(key)} is not supported: {advice}")
    for key in ("dict_file", "dict_class"):  # ParlAI fills these in, so only the source tells
        if given(opt).get(key):
            raise CdgError(f"{flag(key)} is not supported: the backbone brings its own tokenizer")
    if opt["gpu"] >= 0 and not torch.cuda.is_available():
        raise CdgError(f"--gpu {opt['gpu']} needs CUDA, which is not available; leave the flag out")
    for key, choices in _CHOICES.items():
        if key in opt and opt[key] not in choices:
            offered = ", ".join(filter(None, choices))
            raise CdgError(f"{flag(key)} {opt[key]} is not supported: use {offered}")
    for key, (master, values) in _DEPENDENT.items():
        if key in given(opt) and master in opt and opt[master] not in values.split():
            logging.warning(f"{flag(key)} has no effect with {flag(master)} {opt[master]}")


def refusing(parser: ParlaiParser) -> ParlaiParser:
    """Make a bad flag one short error, where ParlAI would print all its help and exit."""

    def refuse(message: str) -> NoReturn:
        raise CdgError(message)

    parser.error = refuse
    return parser


class _StoreAsOverride(argparse._StoreAction):
    def __call__(
        self, parser: Any, namespace: argparse.Namespace, values: Any, option: str | None = None
    ) -> None:
        super().__call__(parser, namespace, values, option)
        parser.overridable[self.dest] = values


def honour_equals_form(parser: ParlaiParser) -> None:
    """Make `--flag=value` override a saved model's setting, as `--flag value` does."""
    parser.register("action", None, _StoreAsOverride)  # for flags that are yet to be added
    for action in parser._actions:
        if type(action) is argparse._StoreAction:
            action.__class__ = _StoreAsOverride
