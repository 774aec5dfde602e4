"""Learning about any task's data from its messages alone."""

import hashlib
import random
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

from parlai.core.message import Message
from parlai.core.opt import Opt
from parlai.core.teachers import create_task_agent_from_taskname
from parlai.tasks.tasks import ids_to_tasks
from tqdm import tqdm

from cdg_parlai.core.attributes import Attributes, normalise

_GROUNDING = ("knowledge", "answerable")
_CONTENT = ("text", "eval_labels", "attributes", *_GROUNDING)


@dataclass(frozen=True)
class Survey:
    """What the training data holds."""

    combinations: list[Attributes] = field(default_factory=list)  # each once
    replies: list[str] = field(default_factory=list)
    passages: set[str] = field(default_factory=set)
    lacking: set[str] = field(default_factory=set)  # the fields that some example has not

    @classmethod
    def of(cls, opt: Opt, defaults: Attributes) -> "Survey":
        found, combinations = cls(), {}
        for message in _messages(opt, opt["task"], "train:evalmode"):
            attributes = normalise(defaults) | normalise(message.get("attributes") or {})
            combinations[tuple(attributes.items())] = attributes
            found.replies.extend(message.get("eval_labels") or ())
            found.passages.add(message.get("knowledge") or "")
            found.lacking.update(key for key in _GROUNDING if message.get(key) is None)
        found.combinations.extend(combinations.values())
        found.passages.discard("")
        if not any(found.combinations):  # one example with attributes is enough to learn from
            found.lacking.add("attributes")
        return found


def data_digest(opt: Opt) -> str:
    """Of every fold that a training run reads."""
    scored, total = opt.get("evaltask") or opt["task"], hashlib.sha256()
    state = random.getstate()
    random.seed(0)  # some stock teachers draw their texts
    for tasks, fold in ((opt["task"], "train:evalmode"), (scored, "valid"), (scored, "test")):
        for message in _messages(opt, tasks, fold):
            total.update(ascii([fold, *map(message.get, _CONTENT)]).encode())
    random.setstate(state)
    return total.hexdigest()[:16]


def whole_turns(opt: Opt) -> Iterator[Message]:
    """The task's turns, each with its episode so far as its text."""
    return _with_history(create_task_agent_from_taskname(Opt(opt, batchsize=1))[0])


def _with_history(messages: Iterable[Message]) -> Iterator[Message]:
    history: list[str] = []
    for message in messages:
        history.append(message.get("text") or "")
        yield Message(message, text="\n".join(history))
        labels = message.get("eval_labels") or message.get("labels") or ()
        history = [] if message.get("episode_done") else [*history, *labels[:1]]


def _messages(opt: Opt, tasks: str, datatype: str) -> Iterator[Message]:
    datatype += ":stream" if "stream" in opt["datatype"] else ""
    for task in ids_to_tasks(tasks).split(","):
        task_opt = Opt(opt, task=task.strip(), datatype=datatype, batchsize=1, hide_labels=False)
        teacher = create_task_agent_from_taskname(task_opt)[0]
        with tqdm(desc=f"reading {task}", total=teacher.num_examples(), delay=3) as progress:
            while not teacher.epoch_done():
                yield teacher.act()
                progress.update()
