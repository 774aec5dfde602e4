"""Learning a task's attributes before training, from its messages alone."""

from collections.abc import Iterator

from parlai.core.message import Message
from parlai.core.opt import Opt
from parlai.core.teachers import create_task_agent_from_taskname
from parlai.tasks.tasks import ids_to_tasks
from tqdm import tqdm

from cdg_parlai.attributes import Attributes, normalise


def training_combinations(opt: Opt, defaults: Attributes) -> list[Attributes]:
    """Every different combination in the training data."""
    combinations = {}
    for message in _training_messages(opt):
        attributes = normalise(defaults) | normalise(message.get("attributes") or {})
        combinations[tuple(attributes.items())] = attributes
    return list(combinations.values())


def _training_messages(opt: Opt) -> Iterator[Message]:
    datatype = "train:evalmode" + (":stream" if "stream" in opt["datatype"] else "")
    for task in ids_to_tasks(opt["task"]).split(","):
        task_opt = Opt(opt, task=task.strip(), datatype=datatype, batchsize=1)
        teacher = create_task_agent_from_taskname(task_opt)[0]
        with tqdm(desc=f"reading {task}", total=teacher.num_examples(), delay=3) as progress:
            while not teacher.epoch_done():
                yield teacher.act()
                progress.update()
