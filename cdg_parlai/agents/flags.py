"""A method's settings as ParlAI's flags, and back."""

from typing import TypeVar

from parlai.core.build_data import modelzoo_path
from parlai.core.opt import Opt
from parlai.core.params import ParlaiParser
from parlai.utils import logging

from cdg_parlai.compat.flags import given
from cdg_parlai.core.settings import Settings, flag
from cdg_parlai.methods.method import Method

_Method = TypeVar("_Method", bound=Method)
_PARSERS = {bool: "bool", int: int, float: float}


def add_flags(parser: ParlaiParser, settings: type[Settings], title: str) -> None:
    """A flag that ParlAI has already keeps its short forms, and only takes our default."""
    group, existing = parser.add_argument_group(title), {action.dest for action in parser._actions}
    for name, rule in settings.rules().items():
        default = getattr(settings, name)
        if name in existing:
            parser.set_defaults(**{name: default})
        else:
            choices = None if rule.within else rule.choices or None
            kind = _PARSERS.get(type(default), str)
            group.add_argument(
                flag(name), type=kind, default=default, choices=choices, help=rule.help
            )


def read_flags(opt: Opt, method: type[_Method], is_training: bool) -> _Method:
    values = dict(opt)
    for name in ("text_truncate", "label_truncate"):
        if "truncate" in given(opt) and name not in given(opt):
            values[name] = opt["truncate"]
    if "wording_model" not in given(opt):  # no model's file may say where turns are sent
        values["wording_model"] = None
    values["style_model"] = modelzoo_path(opt["datapath"], opt.get("style_model"))
    settings = method.of(values).resolved(is_training)
    for notice in settings.idle(given(opt)):
        logging.warning(notice)
    return settings
