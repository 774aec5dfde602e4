"""What all our agents share: from flags and files to a method's model, and back to files."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, ClassVar

import torch
from parlai.core.build_data import modelzoo_path
from parlai.core.message import Message
from parlai.core.metrics import AverageMetric
from parlai.core.opt import Opt
from parlai.core.params import ParlaiParser
from parlai.core.torch_agent import Batch, Output
from parlai.scripts import train_model
from parlai.utils import logging
from parlai.utils.distributed import num_workers
from parlai.utils.misc import warn_once

from cdg_parlai import __version__
from cdg_parlai.agents.flags import add_flags, read_flags
from cdg_parlai.agents.lengths import fitted_limit
from cdg_parlai.agents.training import Training
from cdg_parlai.compat import flags, model_task, runs, train_loop
from cdg_parlai.compat.survey import Survey
from cdg_parlai.core.attributes import parse_attributes
from cdg_parlai.core.errors import CdgError
from cdg_parlai.core.model_files import write_companions
from cdg_parlai.core.settings import Role
from cdg_parlai.engine.checkpoint import Checkpoint
from cdg_parlai.engine.hardware import explaining_lack_of_memory
from cdg_parlai.methods.generator import Generator
from cdg_parlai.methods.method import Method, trained_architecture

Shared = dict[str, Any]

_TRAINING = {"batchsize": 8, "warmup_updates": 20, "log_every_n_steps": 10}
_TRAINING |= {"save_every_n_secs": 120, "validation_max_exs": 128, "short_final_eval": True}


class BaseAgent(Training):
    METHOD: ClassVar[type[Method]]
    NAME: ClassVar[str]
    # The flags that a model's file fixes: the method's, and any that a subclass adds.
    ARCHITECTURE: ClassVar[tuple[str, ...]] = ()
    LEARNING_RATE: ClassVar[float] = 1e-3
    TRAINING: ClassVar[dict[str, Any]] = {}  # other defaults for `train_model`
    # What a clone takes from its original.
    SHARED: ClassVar[tuple[str, ...]] = (
        "opt",
        "settings",
        "schema",
        "combinations",
        "trains",
        "updater",
        "_weights",
    )

    data_digest: str | None = None  # of the examples, which the training loop works out

    def __init_subclass__(cls) -> None:
        if method := vars(cls).get("METHOD"):
            cls.NAME, cls.ARCHITECTURE = method.NAME, tuple(method.names(Role.WEIGHTS))

    @classmethod
    def add_cmdline_args(cls, parser: ParlaiParser, partial_opt: Opt | None = None) -> ParlaiParser:
        super().add_cmdline_args(parser, partial_opt)
        flags.honour_equals_form(parser)
        add_flags(parser, cls.METHOD, f"cdg_parlai: {cls.NAME}")
        parser.set_defaults(optimizer="adamw", learningrate=cls.LEARNING_RATE)
        parser.set_defaults(lr_scheduler="linear", gradient_clip=1.0)
        if flags.is_training_script(partial_opt):
            parser.set_defaults(**_TRAINING | cls.TRAINING)
        elif partial_opt and "num_examples" in partial_opt:  # a script that scores a task
            model_task.default_to_trained_task(parser, partial_opt, "save_to" in partial_opt)
        return parser

    @classmethod
    def upgrade_opt(cls, opt_from_disk: Opt) -> Opt:
        if "is_resumed" in opt_from_disk:
            return runs.carried_over(opt_from_disk, cls.METHOD)
        return super().upgrade_opt(opt_from_disk)

    def __init__(self, opt: Opt, shared: Shared | None = None) -> None:
        if shared:
            self.__dict__.update(shared["parts"])
        else:
            parser = self.add_cmdline_args(train_model.setup_args(), Opt())
            defaults = vars(parser.parse_known_args([])[0])
            self.opt = Opt(defaults | opt)
            flags.check_inherited(self.opt, defaults)
            self.opt["ddp_backend"] = None  # or ParlAI would wrap the whole model
            self.trains = bool(self.opt.get("task")) and super()._should_initialize_optimizer()
            self._build(self._weights_file())
        super().__init__(self.opt, shared)
        self.id = self.NAME

    def share(self) -> Shared:
        return super().share() | {"parts": {name: getattr(self, name) for name in self.SHARED}}

    def _should_initialize_optimizer(self) -> bool:
        return self.trains

    def _get_init_model(self, opt: Opt, shared: Shared | None) -> tuple[None, bool]:
        return None, False  # the weights are loaded before ParlAI asks

    def _weights_file(self) -> str | None:
        opt = self.opt
        initial = modelzoo_path(opt["datapath"], opt["init_model"])
        if initial and not Path(initial).is_file():
            raise CdgError(f"--init-model {initial} does not exist; name a trained model's file")
        own = opt.get("resume_from") or opt["model_file"]
        if own and not Path(own).is_file() and not self.trains:
            raise CdgError(f"--model-file {own} does not exist; name a trained model")
        return own if own and Path(own).is_file() else initial

    def _build(self, path: str | None) -> None:
        opt, checkpoint = self.opt, self._open(path) if path else None
        self.resumed = checkpoint.training if checkpoint and opt.get("resume_from") else None
        if self.resumed and self.resumed["label_truncate"]:
            opt["label_truncate"] = self.resumed["label_truncate"]
        settings = self.settings = read_flags(opt, self.METHOD, self.trains)
        opt.update(vars(settings))
        survey = (
            Survey.of(opt, {**parse_attributes(settings.attributes)}) if self.trains else Survey()
        )
        if settings.NEEDS in survey.lacking:
            raise CdgError(
                f'{opt["task"]} has no "{settings.NEEDS}" field, which {self.NAME} needs'
            )
        shown = survey.combinations if settings.LEARNS_ATTRIBUTES else []
        schema = self.schema = settings.known_attributes(checkpoint).extended(shown)
        self.combinations = list(map(schema.resolve, shown))
        self.training_data = (
            model_task.task_of(opt) if self.trains else checkpoint and checkpoint.data
        )

        self.training_record = checkpoint.record if checkpoint else None
        self._earlier_record = None  # that of the model which this run began from
        if checkpoint and opt.get("resume_from"):
            self._earlier_record = (checkpoint.record or {}).get("earlier")
        elif checkpoint:
            self._earlier_record = checkpoint.record or {}

        self.model = settings.load(schema, checkpoint, path, **self.building())
        is_asked = {"label_truncate", "truncate"} & flags.given(opt).keys()
        is_free = (
            not (is_asked or self.resumed) and settings.label_truncate == self.METHOD.label_truncate
        )
        opt["label_truncate"] = fitted_limit(settings, self.model, survey, may_grow=is_free)
        self.settings = replace(settings, label_truncate=opt["label_truncate"])
        self._weights = self.model.trained_weights()  # before int8 can replace a tuned backbone
        self.settings.finish(self.model, self.trains)
        is_int8 = isinstance(self.model, Generator) and self.model.backbone.IS_INT8
        precision = "int8" if is_int8 else settings.precision
        logging.info(f"{settings.backbone} runs on {settings.device} in {precision}")

    def _open(self, path: str) -> Checkpoint:
        checkpoint = Checkpoint.load(path)
        if checkpoint.agent != self.NAME:
            raise CdgError(f"{path} is a {checkpoint.agent} model, not a {self.NAME}")
        given = {key: self.opt[key] for key in flags.given(self.opt) if key in self.opt}
        self.opt.update(trained_architecture(checkpoint, path, given))
        for how in model_task.other_split(self.opt, checkpoint.data).values():
            logging.warning(f"this model was {how}; its scores may count training examples")
        return checkpoint

    def building(self) -> dict[str, Any]:
        """What the method's `create` gets beside its usual arguments."""
        return {}

    def chat_flags(self) -> list[str]:
        """Flags with which `parlai interactive` shows what this model does."""
        if "knowledge_file" in self.METHOD.rules():
            return ["--knowledge-file", "notes.txt"]
        example = ",".join(
            f"{name}={values[0] if values else 'i like to skate.|i have two dogs.'}"
            for name, values in self.schema.values.items()
        )
        return ["--attributes", example] if example else []

    def reseed(self) -> None:
        """Make what is sampled next independent of what was sampled before."""

    def batch_act(self, observations: list[Message]) -> list[Message]:
        with explaining_lack_of_memory(self.settings.device):
            return super().batch_act(observations)

    def train_step(self, batch: Batch) -> Output | None:
        if not self.trains:
            warn_once("this agent was not built to train, so it only scores the labels")
            with torch.no_grad():
                return self.eval_step(batch)
        self.zero_grad()
        self.learn(batch)
        self.update_params()
        return None

    def record(self, name: str, values: Sequence[float | None]) -> None:
        """A metric, for those of the batch's turns that have a value."""
        if any(each is not None for each in values):
            self.record_local_metric(
                name, [None if v is None else AverageMetric(v) for v in values]
            )

    def learn(self, batch: Batch) -> None:
        """Add up the batch's gradient."""
        raise NotImplementedError

    def load(self, path: str) -> dict[str, Any]:
        if self.trains:
            self.model.restore(Checkpoint.load(path), path, self.settings.backbone)
        else:  # the old weights may be merged into the backbone
            self._build(path)
        return {}

    def _record(self) -> dict[str, Any]:
        opt = self.opt
        return {
            "seed": self.settings.seed,
            "steps": self._number_training_updates,
            "examples_per_step": opt["batchsize"] * opt["update_freq"] * num_workers(),
            "learning_rate": opt["learningrate"],
            "data": self.data_digest,
            "cdg_parlai": __version__,
            "earlier": self._earlier_record,
        }

    def save(self, path: str | None = None, loop: dict[str, Any] | None = None) -> None:
        """Save the trained weights; with the `loop`'s state, also all that resuming needs."""
        path, model = path or self.opt["model_file"], self.model
        fixed = [*self.METHOD.names(Role.WEIGHTS), *self.ARCHITECTURE]
        Checkpoint(
            agent=self.NAME,
            architecture={key: self.opt[key] for key in fixed},
            backbone_fingerprint=model.fingerprint,
            attributes=model.schema.values,
            data=self.training_data or {},
            weights={name: w.detach().cpu() for name, w in self._weights.items()},
            tokenization=model.tokenization,
            training=loop and self.training_state(loop),
            record=self._record() if self.trains else self.training_record,
        ).save(path)
        # Only these, so that paths, devices and --skip-generation never follow a model.
        write_companions(
            path, {key: self.opt[key] for key in ["model", *self.METHOD.kept(), *fixed]}
        )


train_loop.use_for(BaseAgent)
model_task.inherit_after_parsing()
