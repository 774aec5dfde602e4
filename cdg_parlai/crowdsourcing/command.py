"""The `cdg-parlai crowd` command."""

import math
import re
import sys
import textwrap
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from parlai.core.opt import Opt
from parlai.core.params import ParlaiParser
from parlai.core.script import ParlaiScript
from parlai.utils import logging

from cdg_parlai.compat.flags import given, honour_equals_form
from cdg_parlai.compat.model_task import adopt_first_task, task_of
from cdg_parlai.core.digests import file_digest
from cdg_parlai.core.errors import CdgError
from cdg_parlai.core.saving import owning
from cdg_parlai.core.settings import check_range, flag
from cdg_parlai.crowdsourcing import definitions, forms, router
from cdg_parlai.crowdsourcing.design import design
from cdg_parlai.crowdsourcing.exports import export
from cdg_parlai.crowdsourcing.ratings import still_missing
from cdg_parlai.crowdsourcing.study import Study
from cdg_parlai.reporting.models import Model

_DESIGN = (
    *("protocol", "models", "replies", "datatype", "num_examples", "seed", "page_size"),
    *("turns", "attributes", "knowledge_file"),
)
_CHANGEABLE = ("raters", "failed_share", "port", "public_url")
_EXTRA = (
    *("mephisto", "boto3", "hydra", "prometheus_client", "rich", "sh", "websockets"),
    "xmltodict",
)
_PUBLIC_URL = re.compile(r"https://[A-Za-z0-9.-]+(:\d+)?(/[\w./~-]*)?", re.ASCII)
_FEWEST_SYSTEMS = {"likert": 1, "pairwise": 2, "chat": 1}
_MOST_PAGES = 50_000


class Crowd(ParlaiScript):
    """Collect people's ratings of models or of files of replies, and analyse them."""

    @classmethod
    def setup_args(cls) -> ParlaiParser:
        parser = ParlaiParser(description=cls.__doc__)
        add = parser.add_argument_group("Study").add_argument
        protocol = add(
            "protocol", choices=[*_FEWEST_SYSTEMS, "analyse"], help="analyse only reads."
        )
        protocol.required = False  # ParlAI parses once without --help, and would miss it there
        add("--study", default="study", help="Its folder. A study that is there resumes.")
        add("--models", nargs="+", default=[], help='Each a file, or "FILE --guidance 0".')
        add("--replies", nargs="+", default=[], help="JSON Lines files of any system's replies.")
        add("-ne", "--num-examples", type=int, default=100, help="Examples, or chats a model.")
        add("--raters", type=int, help="For each item: 5, or 1 for a chat. It may rise later.")
        add("--page-size", type=int, default=5, help="Examples on a page, which is a paid unit.")
        add("--seed", type=int, default=0, help="Seeds the examples, their order and the sides.")
        add("--turns", type=int, default=5, help="Replies in a chat.")
        add("--attributes", default="", help="Every chat's attributes, where no task gives them.")
        add("--knowledge-file", help="Every chat's passage, where no task gives one.")
        add("--failed-share", type=float, default=0.2, help="Drop raters who fail more checks.")
        add("--port", type=int, default=3000, help="0 takes any free one.")
        add("--public-url", default="", help="The HTTPS address of your proxy, for a crowd.")
        add("--definitions", help="A YAML file that explains each attribute's values to raters.")
        add("--overrides", nargs="+", default=[], help="Hydra's: mephisto.task.task_reward=0.5")
        add("--dry-run", action="store_true", help="Print the size and the cost, and stop.")
        add("--no-cuda", action="store_true", help="Run every model on the CPU.")
        parser.set_defaults(datatype="test", batchsize=16, loglevel="warn")
        honour_equals_form(parser)
        return parser

    def run(self) -> None:
        opt, folder = self.opt, Path(self.opt["study"])
        if not opt["protocol"]:
            raise CdgError(f"name a protocol, which is {', '.join(_FEWEST_SYSTEMS)}, or analyse")
        check_range("failed_share", opt["failed_share"], 0, 1)
        study = Study.open(folder) if opt["protocol"] == "analyse" else _collect(opt, folder)
        if not opt["dry_run"]:
            print(export(study, _chosen(opt, study, "failed_share")))


def _collect(opt: Opt, folder: Path) -> Study:
    if folder.is_file():
        raise CdgError(f"--study {folder} is a file; name a folder")
    busy = f"{folder} is being rated already; stop that command, or choose another --study"
    with owning(folder / "study.lock", "study.json", "submissions/*", "seats/*", if_busy=busy):
        return _collect_alone(opt, folder)


def _collect_alone(opt: Opt, folder: Path) -> Study:
    study = Study.open(folder) if Study.exists(folder) else None
    if study:
        _adopt(opt, study)
    if opt["raters"] is None:
        opt["raters"] = 1 if opt["protocol"] == "chat" else 5
    _check(opt)
    _check_installed()
    from cdg_parlai.crowdsourcing import config, launch  # Mephisto is known to be there

    running = _running(opt, study)
    running["overrides"] = config.merged(running["overrides"], opt["overrides"])
    composed = config.configure(opt["protocol"], running["overrides"], running["public_url"])
    if not (study or opt["dry_run"]):
        router.listen(opt["port"]).close()  # before the models' long work
    is_live = opt["protocol"] == "chat"
    models = {spec: Model(opt, spec) for spec in opt["models"] if is_live or not study}
    if models and not (study or opt["replies"] or opt["attributes"] or opt["knowledge_file"]):
        adopt_first_task(opt, next(iter(models.values())).training_data)
    settings = {key: opt[key] for key in _DESIGN} | task_of(opt)
    settings["sources"] = _sources(opt, models, study)
    study = study or design(opt, settings, models)
    study.settings |= running
    if sum(still_missing(study).values()) > _MOST_PAGES:
        raise CdgError(f"that is over {_MOST_PAGES:,} pages to rate; lower -ne or --raters")
    print(_plan(study, composed.mephisto), flush=True)
    if lacking := definitions.undefined(study):
        shown = textwrap.shorten(", ".join(lacking), 200, placeholder=" …")
        logging.warning(f"raters get no definition of {shown}; give them with --definitions")
    if not opt["dry_run"]:
        study.save()
        launch.run(study, models if is_live else {}, composed)
        if left := sum(still_missing(study).values()):
            print(f"{left} pages are still to be rated: run the same command to go on.")
    return study


def _adopt(opt: Opt, study: Study) -> None:
    """A study goes on as it was designed, and as it was last run."""
    for key, old in study.settings.items():
        if key in _CHANGEABLE:
            opt[key] = _chosen(opt, study, key)
        elif key == "overrides":
            continue
        elif (key == "protocol" or key in given(opt)) and opt[key] != old:
            raise CdgError(
                f"{study.folder} holds a study with {flag(key).replace('--protocol', 'protocol')} "
                f"{old}, not {opt[key]}; put that back to resume it, or choose another --study"
            )
        else:
            opt[key] = old
    if "overrides" not in study.settings and not opt["overrides"]:
        logging.warning(f"{study.folder} does not say if it had --overrides; if so, give them now")


def _chosen(opt: Opt, study: Study, key: str) -> Any:
    return opt[key] if key in given(opt) else study.settings.get(key, opt[key])


def _running(opt: Opt, study: Study | None) -> dict[str, Any]:
    """The settings that a later launch may change, and otherwise keeps."""
    kept, url = study.settings if study else {}, opt["public_url"]
    own = definitions.read(opt["definitions"]) if opt["definitions"] else None
    return {key: opt[key] for key in _CHANGEABLE} | {
        "public_url": url and url.rstrip("/") + "/",
        "overrides": kept.get("overrides", []),
        "own_definitions": own or kept.get("own_definitions", {}),
    }


def _sources(opt: Opt, models: dict[str, Model], study: Study | None) -> dict[str, str]:
    """Hashes of the models that are loaded, and of the files that are still there."""
    files = {spec: model.agent.opt["model_file"] for spec, model in models.items()}
    files |= {name: name for name in opt["replies"] if Path(name).is_file()}
    hashes = {name: file_digest(file) for name, file in files.items()}
    hashes |= {f"a file that {spec} reads": model.files for spec, model in models.items()}
    for name, found in hashes.items():
        if study and found != study.settings["sources"].get(name, found):
            raise CdgError(f"{name} has changed since {study.folder} began; choose another --study")
    return hashes


def _check(opt: Opt) -> None:
    for key in ("num_examples", "raters", "page_size", "turns", "batchsize"):
        check_range(key, opt[key], 1, _MOST_PAGES)
    check_range("port", opt["port"], 0, 65535)
    if opt["public_url"] and not _PUBLIC_URL.fullmatch(opt["public_url"]):
        raise CdgError(
            f"--public-url is {opt['public_url']}; it should be like https://example.org/rate/, "
            "with no query"
        )
    protocol, systems = opt["protocol"], opt["models"] + opt["replies"]
    if len(set(systems)) < max(len(systems), _FEWEST_SYSTEMS[protocol]):
        raise CdgError(
            f"{protocol} needs at least {_FEWEST_SYSTEMS[protocol]} of --models and --replies, "
            "each named once"
        )
    if opt["replies"] and (protocol == "chat" or opt["task"]):
        raise CdgError("--replies bring their own examples, so take no -t, and they cannot chat")
    if (opt["attributes"] or opt["knowledge_file"]) and (protocol != "chat" or opt["task"]):
        raise CdgError("--attributes and --knowledge-file are for a chat with no -t")
    if not opt["datatype"].startswith(("valid", "test")):
        raise CdgError(f"--datatype is {opt['datatype']}; it should be valid or test")


def _check_installed() -> None:
    if lacking := [name for name in _EXTRA if not (name in sys.modules or find_spec(name))]:
        raise CdgError(
            f"a study needs the crowd extra, and {lacking[0]} is not installed; run make crowd, "
            'or pip install "cdg_parlai[crowd]" and then pip install --no-deps mephisto==1.1.1'
        )


def _plan(study: Study, mephisto: Any) -> str:
    missing, chat = still_missing(study), [""] * 2 * study.settings["turns"]
    ratings = sum(
        count * len(block.prompts)
        for page, count in missing.items()
        for block in forms.blocks(study, page, "", chat)
        if block.expected is None
    )
    pages, reward = sum(missing.values()), mephisto.task.task_reward
    most = mephisto.task.maximum_units_per_worker or math.inf
    raters = max([math.ceil(pages / most), *missing.values()])
    paid = "if you pay that" if mephisto.provider._provider_type == "mock" else "plus fees"
    return (
        f"To collect: {ratings:,} ratings on {pages:,} pages. "
        f"Raters needed: {raters}. "
        f"At ${reward:.2f} a page it costs ${pages * reward:,.2f}, {paid}."
    )
