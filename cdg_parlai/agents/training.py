"""ParlAI's hooks for optimisation, over our own update step."""

from collections.abc import Sequence
from random import Random
from typing import Any

from parlai.core.metrics import GlobalAverageMetric, GlobalTimerMetric
from parlai.core.torch_agent import TorchAgent
from torch import Tensor, empty, float16, nn

from cdg_parlai.engine.recomputation import recompute_layers
from cdg_parlai.engine.updates import Updater
from cdg_parlai.methods.method import Method


class Training(TorchAgent):
    """resumed: the checkpoint's state of a run that goes on, as `training_state` gave it."""

    settings: Method
    resumed: dict[str, Any] | None
    updater: Updater | None = None
    _number_grad_accum: int

    def init_optim(self, params: Sequence[Tensor], *_: Any, **__: Any) -> bool:
        params = params or [nn.Parameter(empty(0))]  # PPLM learns nothing of a persona
        opt, resumed = self.opt, self.resumed or {}
        if self.settings.gradient_checkpointing:
            recompute_layers(self.model)
        groups = self.parameter_groups(params)
        was_reset = super().init_optim(groups, resumed.get("optimizer"), opt["optimizer"])
        if opt["optimizer"] == "adamw":  # ParlAI passes it none of these
            decay = opt["weight_decay"] or 0.0
            for group in self.optimizer.param_groups:
                group.update(betas=tuple(opt["betas"]), eps=opt["adam_eps"], weight_decay=decay)
        is_fp16 = self.settings.precision == float16
        self.updater = Updater(self.optimizer, is_fp16, opt["update_freq"], opt["gradient_clip"])
        self._number_training_updates = resumed.get("updates", 0)
        if resumed.get("scaler"):
            self.updater.scaler.load_state_dict(resumed["scaler"])
        return was_reset

    def parameter_groups(self, params: Sequence[Tensor]) -> list[dict[str, Any]]:
        """Each is clipped apart, and may learn at a "rate_share" of the run's rate."""
        return [{"params": params}]

    def build_lr_scheduler(self, states: Any = None, hard_reset: bool = False) -> None:
        """The training loop sets the rate: only it knows how far the run has come."""

    def training_state(self, loop: dict[str, Any]) -> dict[str, Any]:
        assert self.updater
        return {
            "loop": loop,
            "label_truncate": self.settings.label_truncate,
            "optimizer": self.optimizer.state_dict(),
            "scaler": self.updater.scaler.state_dict(),
            "updates": self._number_training_updates,
        }

    def random_for(self, example: object) -> Random:
        """An example's draws at this step: the same in a resumed run, and on any worker."""
        return Random(f"{self.settings.seed}/{self._number_training_updates}/{example}")

    def backward(self, loss: Tensor) -> None:
        assert self.updater
        self.updater.backward(loss)

    def update_params(self) -> None:
        assert self.updater
        self._number_grad_accum = (self._number_grad_accum + 1) % self.opt["update_freq"]
        if not self._number_grad_accum:
            self.global_metrics.add("gnorm", GlobalAverageMetric(self.updater.step()))
            self.global_metrics.add("lr", GlobalAverageMetric(self.optimizer.param_groups[0]["lr"]))
            self.global_metrics.add("ups", GlobalTimerMetric(1))
            self._number_training_updates += 1
