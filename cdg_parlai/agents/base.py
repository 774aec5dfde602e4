"""What all our agents share: settings, device, attributes, checkpoints and the update step."""

import re
from collections.abc import Callable, Sequence, Sized
from pathlib import Path
from random import Random
from typing import Any, ClassVar

import torch
from parlai.core.message import Message
from parlai.core.metrics import GlobalAverageMetric, GlobalTimerMetric
from parlai.core.opt import Opt
from parlai.core.params import ParlaiParser
from parlai.core.torch_agent import TorchAgent
from parlai.scripts import train_model
from parlai.utils import logging
from parlai.utils.distributed import is_distributed
from torch import Tensor

from cdg_parlai.agents import lengths, saved
from cdg_parlai.attributes import Attributes, Schema, normalise, parse_attributes
from cdg_parlai.compat import flags, model_task, runs, train_loop
from cdg_parlai.errors import CdgError
from cdg_parlai.modeling.checkpoint import Checkpoint
from cdg_parlai.modeling.hardware import DTYPES, choose_device, choose_dtype
from cdg_parlai.modeling.recomputation import recompute_layers
from cdg_parlai.modeling.vocabulary import REVISION
from cdg_parlai.modeling.workers import GradientAverager
from cdg_parlai.tasks.survey import Survey

Shared = dict[str, Any]

_OUT_OF_MEMORY = re.compile("out of memory|can't allocate memory|not enough memory")
_NOT_FINITE = (
    "is not finite, and the last checkpoint is kept; lower --learningrate or use --dtype fp32"
)


class BaseAgent(TorchAgent):
    NAME: ClassVar[str]
    # Flags that give the weights their meaning, and so come from the checkpoint.
    ARCHITECTURE: ClassVar[tuple[str, ...]] = ("backbone",)
    # What a checkpoint means by leaving one of them out.
    UNSTATED: ClassVar[dict[str, Any]] = {}
    # Flags whose values at training become the saved model's defaults.
    REMEMBERED: ClassVar[tuple[str, ...]] = ("model",)

    fingerprint: str  # of the backbone's weights; `build_model` sets it
    _number_grad_accum: int

    @classmethod
    def add_cmdline_args(cls, parser: ParlaiParser, partial_opt: Opt | None = None) -> ParlaiParser:
        super().add_cmdline_args(parser, partial_opt)
        flags.honour_equals_form(parser)
        group = parser.add_argument_group("cdg_parlai")
        group.add_argument(
            "--backbone",
            default="HuggingFaceTB/SmolLM2-135M",
            help="The pretrained model: a Hugging Face name or a folder.",
        )
        group.add_argument(
            "--dtype",
            default="auto",
            choices=["auto", *DTYPES],
            help="The backbone's precision. auto is bf16 where the hardware has it, else fp32.",
        )
        group.add_argument(
            "--attributes",
            default="",
            help='What replies should have, as in "emotion=happiness,act=question". '
            "Separate a persona's sentences with |. A turn's own attributes override these.",
        )
        group.add_argument(
            "--tokens-per-pass",
            type=int,
            default=2048,
            help="Score a batch about this many tokens at a time. It sets memory, not results.",
        )
        group.add_argument(
            "--gradient-checkpointing",
            type="bool",
            default=False,
            help="Train in less memory and more time, by computing each layer twice.",
        )
        if "seed" not in (partial_opt or {}):
            group.add_argument("--seed", type=int, help="Seeds sampling.")
        parser.set_defaults(seed=42, optimizer="adamw", lr_scheduler="linear", gradient_clip=1.0)
        if flags.is_training_script(partial_opt):
            parser.set_defaults(
                batchsize=8,
                warmup_updates=20,
                log_every_n_steps=10,
                save_every_n_secs=120,
                validation_max_exs=128,
                short_final_eval=True,
            )
        elif partial_opt and "num_examples" in partial_opt:  # a script that scores a task
            model_task.default_to_trained_task(parser, partial_opt, "save_to" in partial_opt)
        return parser

    @classmethod
    def upgrade_opt(cls, opt_from_disk: Opt) -> Opt:
        if "is_resumed" in opt_from_disk:
            return runs.carried_over(opt_from_disk)
        return super().upgrade_opt(opt_from_disk)

    def __init__(self, opt: Opt, shared: Shared | None = None) -> None:
        if shared:
            self.__dict__.update(shared["parts"])
            super().__init__(self.opt, shared)
            return
        self._average_gradients: GradientAverager | None = None
        self._settle(opt)
        self.device = choose_device(not self.opt["no_cuda"])
        if self.device.type == "cuda" and self.opt["gpu"] >= 0:
            self.device = torch.device("cuda", self.opt["gpu"])
        self.dtype = choose_dtype(self.opt["dtype"], self.device)
        if DTYPES.get(self.opt["dtype"], self.dtype) != self.dtype:
            logging.warning(f"{self.device} lacks --dtype {self.opt['dtype']}, so fp32 is used")
        self._study_task()
        self.scaler = torch.amp.GradScaler(self.device.type, enabled=self.dtype == torch.float16)
        with torch.random.fork_rng(devices=[]):  # ParlAI seeds only after the model is built
            torch.manual_seed(self.opt["seed"])
            super().__init__(self.opt)
        logging.info(f"{self.opt['backbone']} runs on {self.device} in {self.dtype}")

    def share(self) -> Shared:
        return super().share() | {"parts": {name: vars(self)[name] for name in self._shared()}}

    def _shared(self) -> tuple[str, ...]:
        """The members that a clone takes from its original."""
        return ("opt", "device", "schema", "combinations", "scaler", "_average_gradients")

    def batch_act(self, observations: list[Message]) -> list[Message]:
        try:
            return super().batch_act(observations)
        except RuntimeError as error:  # only CUDA has a class for it
            if not _OUT_OF_MEMORY.search(str(error)):
                raise
            raise CdgError(
                f"{self.device} ran out of memory, and any checkpoint is kept; lower "
                "--tokens-per-pass or add --gradient-checkpointing true, or lower "
                "--eval-batchsize or --batchsize when replies are written"
            ) from error

    # Settings

    def _settle(self, opt: Opt) -> None:
        """Merge the defaults, the command line and the checkpoint, and check the result."""
        parser = train_model.setup_args()
        self.add_cmdline_args(parser, Opt())
        defaults = vars(parser.parse_known_args([])[0])
        self.opt = opt = Opt(defaults | opt)
        flags.check_inherited(opt, defaults)
        self._is_limit_free = opt["label_truncate"] == defaults["label_truncate"] and not (
            {"label_truncate", "truncate"} & set(flags.given(opt))
        )
        opt["ddp_backend"] = None  # or ParlAI would wrap the whole model; see GradientAverager
        self._weights_file = saved.find_weights(opt, self._should_initialize_optimizer())
        self._checkpoint = Checkpoint.load(self._weights_file) if self._weights_file else None
        if self._weights_file and self._checkpoint:
            if self._checkpoint.agent != self.NAME:
                raise CdgError(
                    f"{self._weights_file} is a {self._checkpoint.agent} model, not a {self.NAME}"
                )
            architecture = self.UNSTATED | self._checkpoint.architecture
            saved.adopt_architecture(opt, architecture, self._weights_file)
            for how in model_task.other_split(opt, self._checkpoint.data).values():
                logging.warning(f"this model was {how}; its scores may count training examples")
        self.tokenization = self._checkpoint.tokenization if self._checkpoint else REVISION
        for key in self.ARCHITECTURE:
            if key.endswith("backbone") and Path(opt[key]).expanduser().is_dir():
                opt[key] = str(Path(opt[key]).expanduser().resolve())
        self._complete_settings(opt)

    def _complete_settings(self, opt: Opt) -> None:
        """Check the agent's own flags, and work out those left to it."""

    def _study_task(self) -> None:
        requested: Attributes = {**parse_attributes(self.opt["attributes"])}
        self.schema = self.known_attributes()
        self.training_data = self._checkpoint.data if self._checkpoint else {}
        self._survey, seen = Survey([], [], []), []
        if self._should_initialize_optimizer():
            self.training_data = model_task.task_of(self.opt)
            self._survey = Survey.of(self.opt, requested)
            seen = self.survey(self._survey.combinations)
            self.schema = self.schema.extended(seen)
        self.combinations = [self.schema.resolve(combination) for combination in seen]
        self.resolve(requested)  # a mistyped flag fails now, not at the first turn

    def known_attributes(self) -> Schema:
        return Schema(self._checkpoint.attributes if self._checkpoint else {})

    def survey(self, shown: list[Attributes]) -> list[Attributes]:
        """Of the combinations that training shows, those that the model learns."""
        return shown

    def fit_label_truncate(self, encode: Callable[[str], Sized], room: int) -> None:
        """Unless the flag is given, raise it towards `room` until the training replies fit."""
        opt = self.opt
        found = lengths.lengths(self._survey.replies, encode, min(opt["label_truncate"], room))
        if opt.get("resume_from") and self._checkpoint and (run := self._checkpoint.training):
            opt["label_truncate"] = run["label_truncate"] or opt["label_truncate"]
        elif self._is_limit_free and found:
            longest = min(max(found), room, lengths.MOST_REPLY_TOKENS)
            opt["label_truncate"] = max(opt["label_truncate"], longest)
        lengths.warn_of_cuts(found, min(opt["label_truncate"], room), "replies", "--label-truncate")

    def reseed(self, seed: int) -> None:
        """Make what is sampled next independent of what was sampled before."""

    def attributes_of(self, turn: Message) -> Attributes:
        requested = parse_attributes(self.opt["attributes"])
        return self.resolve({**requested, **normalise(turn.get("attributes") or {})})

    def resolve(self, attributes: Attributes) -> Attributes:
        return self.schema.resolve(attributes)

    def chat_flags(self) -> list[str]:
        """Flags with which `parlai interactive` shows what this model does."""
        example = ",".join(
            f"{name}={values[0] if values else 'i like to skate.|i have two dogs.'}"
            for name, values in self.schema.values.items()
        )
        return ["--attributes", example] if example else []

    # Checkpoints

    def _get_init_model(self, opt: Opt, shared: Shared | None) -> tuple[str | None, bool]:
        return None if shared else self._weights_file, False

    def load(self, path: str) -> dict[str, Any]:
        checkpoint = Checkpoint.load(path)
        if checkpoint.backbone_fingerprint != self.fingerprint:
            raise CdgError(
                f"{path} was trained on the backbone {checkpoint.architecture['backbone']}, and "
                f"{self.opt['backbone']} has other weights; pass --backbone a copy of the former"
            )
        weights = self.model.trained_weights()
        if _shapes(weights) != _shapes(checkpoint.weights):
            raise CdgError(f"{path} is damaged: its weights do not fit its own settings")
        self.model.load_state_dict(checkpoint.weights, strict=False)
        if not checkpoint.training or path != self.opt.get("resume_from"):
            return {}
        self._number_training_updates = checkpoint.training["updates"]
        if checkpoint.training["scaler"]:
            self.scaler.load_state_dict(checkpoint.training["scaler"])
        return {
            "optimizer": checkpoint.training["optimizer"],
            "optimizer_type": self.opt["optimizer"],
        }

    def save(self, path: str | None = None, loop: dict[str, Any] | None = None) -> None:
        """Save the trained weights; with the `loop`'s state, also all that resuming needs."""
        path = path or self.opt["model_file"]
        if self.opt.get("quantize", "none") != "none":
            raise CdgError(f"{path} is not saved: --quantize has converted the weights")
        training = loop and {
            "loop": loop,
            "label_truncate": self.opt["label_truncate"],
            "optimizer": self.optimizer.state_dict(),
            "scaler": self.scaler.state_dict(),
            "updates": self._number_training_updates,
        }
        Checkpoint(
            agent=self.NAME,
            architecture={key: self.opt[key] for key in self.ARCHITECTURE},
            backbone_fingerprint=self.fingerprint,
            attributes=self.schema.values,
            data=self.training_data,
            weights={name: w.detach().cpu() for name, w in self.model.trained_weights().items()},
            tokenization=self.tokenization,
            training=training,
        ).save(path)
        # Only these, so that paths, devices and --skip-generation never follow a model.
        keys = self.REMEMBERED + self.ARCHITECTURE
        saved.write_companions(path, {key: self.opt[key] for key in keys})

    # Optimisation

    def _should_initialize_optimizer(self) -> bool:
        return bool(self.opt.get("task")) and super()._should_initialize_optimizer()

    def init_optim(self, params: Sequence[Tensor], *args: Any, **kwargs: Any) -> bool:
        if not params:
            raise CdgError("these settings leave nothing to train")
        if self.opt["gradient_checkpointing"]:
            recompute_layers(self.model)
        self._average_gradients = GradientAverager(params) if is_distributed() else None
        was_reset = super().init_optim(self._parameter_groups(params), *args, **kwargs)
        if self.opt["optimizer"] == "adamw":  # ParlAI passes it none of these
            for group in self.optimizer.param_groups:
                group.update(
                    betas=tuple(self.opt["betas"]),
                    eps=self.opt["adam_eps"],
                    weight_decay=self.opt["weight_decay"] or 0.0,
                )
        return was_reset

    def _parameter_groups(self, params: Sequence[Tensor]) -> list[dict[str, Any]]:
        """Each is clipped apart, and may learn at a "rate_share" of the run's rate."""
        return [{"params": params}]

    def build_lr_scheduler(self, states: Any = None, hard_reset: bool = False) -> None:
        """The training loop sets the rate: only it knows how far the run has come."""

    def random_for(self, example: object) -> Random:
        """An example's draws at this step: the same in a resumed run, and on any worker."""
        return Random(f"{self.opt['seed']}/{self._number_training_updates}/{example}")

    def backward(self, loss: Tensor, **kwargs: Any) -> None:
        """Add the gradient of a batch's loss, or of a part of it."""
        if not loss.isfinite():
            raise CdgError(f"the loss {_NOT_FINITE}")
        self.scaler.scale(loss / self.opt["update_freq"]).backward(**kwargs)

    def update_params(self) -> None:
        self._number_grad_accum = (self._number_grad_accum + 1) % self.opt["update_freq"]
        if self._number_grad_accum:
            return
        if self._average_gradients:
            self._average_gradients()
        groups = self.optimizer.param_groups
        self.scaler.unscale_(self.optimizer)
        limit = self.opt["gradient_clip"] if self.opt["gradient_clip"] > 0 else torch.inf
        norms = [torch.nn.utils.clip_grad_norm_(group["params"], limit) for group in groups]
        norm = torch.stack(norms).norm()
        if not (self.scaler.is_enabled() or norm.isfinite()):  # the scaler skips such a step
            raise CdgError(f"the gradient {_NOT_FINITE}")
        self.scaler.step(self.optimizer)
        self.scaler.update()
        self._number_training_updates += 1
        self.global_metrics.add("gnorm", GlobalAverageMetric(norm.item()))
        self.global_metrics.add("lr", GlobalAverageMetric(groups[0]["lr"]))
        self.global_metrics.add("ups", GlobalTimerMetric(1))


def _shapes(weights: dict[str, Tensor]) -> dict[str, torch.Size]:
    return {name: weight.shape for name, weight in weights.items()}


train_loop.use_for(BaseAgent)
model_task.inherit_after_parsing()
