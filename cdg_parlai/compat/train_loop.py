"""The loop that `parlai train_model` runs for our agents. Other agents keep the stock one.

The stock loop needs a model file and a limit, throws away what was learnt after the
last validation, saves its counters apart from the weights and not atomically, and
starts the data again when it resumes. None of that can be changed from an agent.
"""

import errno
import math
import random
import shlex
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

import torch
from parlai.core.loader import load_agent_module
from parlai.core.opt import Opt
from parlai.core.params import get_model_name
from parlai.scripts import train_model
from parlai.utils import logging
from parlai.utils.distributed import get_rank, is_primary_worker, num_workers, sync_object
from parlai.utils.fsdp import JoinableTrainLoop

from cdg_parlai.compat.flags import given
from cdg_parlai.compat.runs import default_model_file, run_settings, saved_progress
from cdg_parlai.compat.schedule import learning_rate
from cdg_parlai.compat.survey import data_digest
from cdg_parlai.core.errors import CdgError
from cdg_parlai.core.model_files import owning_model
from cdg_parlai.core.saving import WriteError
from cdg_parlai.core.settings import check_range

# With no limit given, a run makes some passes over the data, within these bounds.
DEFAULT_EPOCHS, FEWEST_DEFAULT_STEPS, MOST_DEFAULT_STEPS = 5, 150, 1500
DEFAULT_VALIDATION_STEPS = 250

_LIMITS = ("max_train_steps", "num_epochs", "max_train_time")
_INTERVALS = ("validation_every_n_steps", "validation_every_n_epochs", "validation_every_n_secs")
_COUNTERS = (
    *("parleys", "_train_steps", "_total_epochs", "_total_exs", "_last_valid_steps"),
    *("last_valid_epoch", "best_valid", "impatience", "train_reports", "valid_reports"),
    "_last_log_steps",
)
_FAILED_WRITES = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG, errno.EROFS)

_StockLoop: Any = train_model.TrainLoop
Report = dict[str, Any]


class TrainLoop(_StockLoop):
    def __init__(self, opt: Opt) -> None:
        _complete(opt)
        self._settings = run_settings(opt, load_agent_module(get_model_name(opt)).METHOD)
        with ExitStack() as owner, self._explaining_failed_writes(opt["model_file"]):
            if is_primary_worker():
                owner.enter_context(owning_model(opt["model_file"]))
            self._data = sync_object(data_digest(opt) if is_primary_worker() else None)
            self._saved = saved_progress(opt, self._settings, self._data)
            self._build(opt)
            self._owner = owner.pop_all()

    def _build(self, opt: Opt) -> None:
        if self._saved:
            opt.update(resume_from=opt["model_file"] + ".checkpoint", init_model=None)
        opt["override"] = {**given(opt), "is_resumed": bool(self._saved)}  # see `carried_over`
        # The checkpoint holds the counters; the stock file of them may be stale or cut short.
        Path(opt["model_file"] + ".trainstats").unlink(missing_ok=True)
        opt["load_from_checkpoint"] = False
        opt.pop("dict_file", None)  # or a dictionary would be built
        super().__init__(opt)
        self.agent.data_digest = self._data
        opt["dict_file"] = opt["model_file"] + ".dict"  # ClearML uploads it at the end
        self._total_epochs, self._total_exs, self._earlier_exs = 0.0, 0, 0
        self._fit_defaults_to_data()

    @staticmethod
    @contextmanager
    def _explaining_failed_writes(model: str) -> Iterator[None]:
        """ParlAI writes logs and statistics of its own, beside our files."""
        try:
            yield
        except WriteError as error:
            path, reason = error.path, error.reason
        except OSError as error:
            if error.errno not in _FAILED_WRITES:
                raise
            path, reason = error.filename or Path(model).parent, str(error.strerror)
        else:
            return
        kept = f"{model}.checkpoint is kept, and the same command resumes from it"
        has_begun = Path(f"{model}.checkpoint").exists()
        raise WriteError(path, reason, kept if has_begun else "nothing was saved yet") from None

    def _fit_defaults_to_data(self) -> None:
        opt, interval = self.opt, DEFAULT_VALIDATION_STEPS
        if all(opt[limit] <= 0 for limit in _LIMITS):
            per_step = opt["batchsize"] * opt["update_freq"] * num_workers()
            steps = DEFAULT_EPOCHS * self.world.num_examples() // per_step
            self.max_train_steps = min(max(steps, FEWEST_DEFAULT_STEPS), MOST_DEFAULT_STEPS)
            interval = min(interval, math.ceil(self.max_train_steps / DEFAULT_EPOCHS))
        if all(opt[each] <= 0 for each in _INTERVALS):
            self.val_every_n_steps = interval

    def train(self) -> tuple[Report, Report]:
        with self._owner, self._explaining_failed_writes(self.opt["model_file"]):
            reports = super().train()
        if self._train_steps == self._first_step:
            print(
                f"Nothing was trained: this run had ended at step {self._train_steps}. "
                "To go on, raise the limit that ended it, such as --max-train-steps."
            )
        command = ["parlai", "interactive", "-mf", self.opt["model_file"], *self.agent.chat_flags()]
        print(f"Chat with the model:\n\n    {shlex.join(command)}\n")
        return reports

    def train_steps(self) -> Iterator[Report]:
        if self._saved:
            self._restore(self._saved)  # only now, since the script seeds after building the loop
        logging.info(f"training {self.opt['model_file']}")
        self._read_clocks()
        self._first_step = self._train_steps
        with self.world:
            if self._last_valid_steps < self._train_steps and self._is_due_to_validate():
                self.validate()  # the run was killed between a step and its validation
            while not self._is_over():
                self._step()
                if self._is_due_to_log() or self._is_due_to_validate():
                    yield self.log()
                if self._is_due_to_validate():
                    self.validate()
                elif self._clocks["save"] > self.save_every_n_secs:
                    self._save_checkpoint()
            if self.best_valid is None:  # the time ran out before the first step
                self.validate()
        sync_object(None)  # the first worker has then written the model
        self.agent.load(self.opt["model_file"])

    def validate(self) -> bool:
        self._save_checkpoint()  # first, so that a best model never stands without its checkpoint
        self.agent.reseed()
        stop = super().validate()
        self._last_valid_steps, self.last_valid_epoch = self._train_steps, self._total_epochs
        self.world.reset_metrics()
        self.log_time.reset()
        self._save_checkpoint()
        return stop

    def _is_over(self) -> bool:
        """From the counters alone, so that a resumed run stops where an unbroken one did."""
        best, cutoff = self.best_valid, self.opt["validation_cutoff"]
        is_solved = best is not None and self.valid_optim * best >= self.valid_optim * cutoff
        is_stuck = 0 < self.opt["validation_patience"] <= self.impatience
        return is_solved or is_stuck or self._progress() >= 1

    def _run_eval(self, *args: Any, **kwargs: Any) -> Report:
        report = super()._run_eval(*args, **kwargs)
        if (metric := self.opt["validation_metric"]) not in report:
            raise CdgError(f"--validation-metric {metric} is not among {', '.join(sorted(report))}")
        return report

    def save_model(self, suffix: str | None = None) -> None:
        if suffix is None:  # `validate` saves the checkpoint once the counters are up to date
            super().save_model()

    def _step(self) -> None:
        rate = learning_rate(self.opt, self._train_steps, self._progress())
        for group in self.agent.optimizer.param_groups:
            group["lr"] = rate * group.get("rate_share", 1)
        for _ in range(self.update_freq):
            self.world.parley()
        self.parleys += self.update_freq
        self._train_steps += 1
        self._last_log_steps += 1
        self._read_clocks()

    def _read_clocks(self) -> None:
        """Every worker goes by the first one's, so that all validate and stop together."""
        timers = ("train", "log", "validate", "save")
        clocks = {name: getattr(self, f"{name}_time").time() for name in timers}
        self._clocks = sync_object(clocks | {"epochs": self.world.get_total_epochs()})
        # From whole examples, so that a resumed run's epochs end on the same steps.
        size = self.world.num_examples()
        self._total_exs = self._earlier_exs + round(self._clocks["epochs"] * size) * num_workers()
        self._total_epochs = self._total_exs / size

    def _progress(self) -> float:
        return max(
            self._train_steps / self.max_train_steps,
            self._total_epochs / self.max_num_epochs,
            self._clocks["train"] / self.max_train_time,
        )

    def _compute_eta(self, epochs: float, elapsed: float, steps: int) -> float:
        return elapsed * (1 / self._progress() - 1)

    def _is_due_to_log(self) -> bool:
        return (
            self._last_log_steps >= self.log_every_n_steps
            or self._clocks["log"] > self.log_every_n_secs
        )

    def _is_due_to_validate(self) -> bool:
        return (
            self._progress() >= 1
            or self._train_steps - self._last_valid_steps >= self.val_every_n_steps
            or self._total_epochs - self.last_valid_epoch >= self.val_every_n_epochs
            or self._clocks["validate"] > self.val_every_n_secs
        )

    def _save_checkpoint(self) -> None:
        progress = {
            "settings": self._settings,
            "data": self._data,
            "counters": {name: getattr(self, name) for name in _COUNTERS},
            "seconds": self.train_time.time(),
            "teacher_positions": [index.value for index in self._teacher_indices()],
            "python_random": random.getstate(),
            "torch_random": torch.get_rng_state(),
        }
        if is_primary_worker():
            self.agent.save(self.opt["model_file"] + ".checkpoint", progress)
        self.save_time.reset()

    def _restore(self, progress: dict[str, Any]) -> None:
        self.__dict__.update(progress["counters"])
        self._earlier_exs = self._total_exs
        self.train_time.total = progress["seconds"]
        for index, position in zip(
            self._teacher_indices(), progress["teacher_positions"], strict=True
        ):
            index.value = position
        random.setstate(progress["python_random"])
        torch.set_rng_state(progress["torch_random"])
        if not is_primary_worker():  # or a stock teacher would give all workers the same batches
            random.seed(f"{random.random()}/{get_rank()}")

    def _teacher_indices(self) -> list[Any]:
        unbatched = getattr(self.world, "world", self.world)
        teachers = [world.get_task_agent() for world in getattr(unbatched, "worlds", [unbatched])]
        return [teacher.index for teacher in teachers if hasattr(teacher, "index")]


class _WorkerLoop(TrainLoop, JoinableTrainLoop):
    """What `multiprocessing_train` and `distributed_train` run in each process."""


def _complete(opt: Opt) -> None:
    """Fill in the defaults that must give way to any related flag."""
    if not opt.get("task"):
        raise CdgError("name the task to train on, as in -t cdg_parlai:dailydialog_cg")
    for key in ("batchsize", "update_freq"):
        check_range(key, opt[key], 1)
    if not opt.get("model_file"):
        opt["model_file"] = default_model_file(opt)
    if (model := Path(opt["model_file"])).is_dir():
        raise CdgError(f"--model-file {model} is a folder; name a file, such as {model / 'model'}")
    if opt["validation_metric"].endswith("loss"):
        opt["validation_metric_mode"] = "min"
        # By default ParlAI would stop at a loss below 1, as "solved".
        opt["validation_cutoff"] = given(opt).get("validation_cutoff", -math.inf)
    if given(opt).get("save_after_valid") is False:
        raise CdgError("--save-after-valid false is not supported: resuming needs that checkpoint")


def use_for(agent_base: type) -> None:
    """Make ParlAI's `TrainLoop(opt)` build our loop when the agent derives from `agent_base`."""
    if getattr(sys.modules["__main__"].__spec__, "name", None) == train_model.__name__:
        # That is a second copy of the module, whose loop would neither lock nor resume.
        raise CdgError(f"python -m {train_model.__name__} is not supported; run parlai train_model")

    def choose_loop(cls: type, opt: Opt, *_: Any, **__: Any) -> object:
        loops: dict[type, type] = {_StockLoop: TrainLoop, JoinableTrainLoop: _WorkerLoop}
        name = get_model_name(opt)
        is_ours = cls in loops and name and issubclass(load_agent_module(name), agent_base)
        return object.__new__(loops[cls] if is_ours else cls)

    _StockLoop.__new__ = choose_loop
