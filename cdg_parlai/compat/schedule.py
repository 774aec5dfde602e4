"""Learning-rate schedules.

ParlAI's keep state that does not survive a resume, need a step limit, or crash on
current PyTorch. These depend only on how far the run has come.
"""

import math

from parlai.core.opt import Opt


def learning_rate(opt: Opt, step: int, progress: float) -> float:
    """The rate after `step` updates, when `progress` (0 to 1) of the run is done."""
    warmup = max(0, opt["warmup_updates"])
    gamma = opt["invsqrt_lr_decay_gamma"] if opt["invsqrt_lr_decay_gamma"] > 0 else max(1, warmup)
    decay = {
        "none": 1.0,
        "linear": 1 - progress,
        "cosine": (1 + math.cos(math.pi * progress)) / 2,
        "invsqrt": math.sqrt(gamma / (gamma + max(0, step - warmup))),
    }[opt["lr_scheduler"]]
    rise = min(1.0, (step + 1) / (warmup + 1))
    return opt["learningrate"] * decay * (opt["warmup_rate"] + (1 - opt["warmup_rate"]) * rise)
