"""The world of `parlai interactive`, with commands for attributes and knowledge."""

import math
from collections.abc import Callable
from itertools import product
from typing import Any

from parlai.core.message import Message
from parlai.core.opt import Opt
from parlai.tasks.interactive.worlds import InteractiveWorld

from cdg_parlai.agents.messages import as_fields
from cdg_parlai.core.attributes import Attributes, parse_attributes, write_attributes
from cdg_parlai.core.errors import CdgError
from cdg_parlai.core.evidence import citation
from cdg_parlai.core.exchange import Reply, Request, spoken_lines
from cdg_parlai.methods.fallback_method import VerdictMethod
from cdg_parlai.replying.grounding import Grounder
from cdg_parlai.replying.load import with_documents
from cdg_parlai.replying.speaker import Speaker

_MOST_COMPARED = 24
_HELP = """\
/set NAME=VALUE,...   set attributes; the others stay
/unset [NAME ...]     leave these attributes, or all, uncontrolled
/attributes           list the attributes, their values and what is set
/compare [NAME ...]   reply to the last turn under every value of these attributes, or of all
/compare A=1,B=2; A=3 reply to it under the combinations given
/knowledge PATH       answer from a file, or a folder of documents
/reset                start a new chat
/help                 show this. To say something that starts with /, type //"""


class ChatWorld(InteractiveWorld):
    def __init__(self, opt: Opt, agents: list[Any], shared: dict[str, Any] | None = None) -> None:
        super().__init__(opt, agents, shared)
        self._human, self._bot = self.agents
        self._asked: tuple[str, ...] = ()  # the chat up to its last turn
        self._answered: tuple[str, ...] = ()  # the reply to that
        self._commands: dict[str, Callable[[str], str]] = {
            "/set": self._set,
            "/unset": self._unset,
            "/attributes": self._list,
            "/compare": self._compare,
            "/knowledge": self._load_knowledge,
            "/reset": self._start_again,
            "/help": lambda _: _HELP,
        }
        self._is_ours = hasattr(self._bot, "replier")
        if self._is_ours:
            self._speaker: Speaker = self._bot.replier
            self._settings = self._speaker.settings
            print("Type /help for commands.")

    def parley(self) -> None:
        if not self._is_ours:
            super().parley()
            return
        if not (turn := self._next_turn()):
            self.reset()
            self.finalize_episode()
            return
        self._asked = (*self._asked, *self._answered, *spoken_lines(turn["text"]))
        (reply,) = self._speaker.reply([Request(self._asked)], self._settings)
        self._answered = () if self.opt.get("use_reply") == "none" else (reply.text,)
        self.acts[:] = turn, Message(as_fields(reply), id=self._bot.getID(), episode_done=False)
        self._human.observe(self.acts[1])
        if isinstance(self._settings, VerdictMethod):
            print(_describe_verdict(reply, self._settings.answerable_threshold))
        self.update_counters()

    def reset(self) -> None:
        super().reset()
        self._asked = self._answered = ()

    def _next_turn(self) -> Message | None:
        """Obeys commands until the user says something, or ends the chat."""
        while True:
            try:
                turn = Message(self._human.act())
            except StopIteration:
                return None
            if turn.get("text") is None:
                return None
            if not turn["text"].startswith("/") or turn["text"].startswith("//"):
                turn.force_set("text", turn["text"].removeprefix("/"))
                return turn
            name, _, argument = turn["text"].partition(" ")
            try:
                if name.lower() not in self._commands:
                    raise CdgError(
                        f"there is no command {name}; there are {', '.join(self._commands)}"
                    )
                print(self._commands[name.lower()](argument.strip()))
            except CdgError as error:
                print(f"error: {error}")

    @property
    def _attributes(self) -> Attributes:
        return self._speaker.schema.asked(self._settings.attributes, {})

    def _with(self, text: str) -> Attributes:
        return self._speaker.schema.resolve(
            self._attributes | parse_attributes(text.strip("\"' "), "/set")
        )

    def _set(self, text: str) -> str:
        self._settings = self._settings.changed(attributes=write_attributes(self._with(text)))
        return self._list("")

    def _unset(self, text: str) -> str:
        names = self._names(text) or list(self._attributes)
        kept = {name: value for name, value in self._attributes.items() if name not in names}
        self._settings = self._settings.changed(attributes=write_attributes(kept))
        return self._list("")

    def _list(self, _: str) -> str:
        lines, chosen = [], self._attributes
        for name, values in self._speaker.schema.values.items():
            now = write_attributes({name: chosen[name]}) if name in chosen else f"{name} is not set"
            lines.append(f"{now}  ({', '.join(values) if values else 'sentences, joined by |'})")
        return "\n".join(lines) or "This model has no attributes."

    def _compare(self, text: str) -> str:
        if not self._asked:
            raise CdgError("say something first; /compare replies to the last turn")
        if "=" in text:
            combinations = [self._with(each) for each in text.split(";") if each.strip()]
        else:
            combinations = self._grid(self._names(text))
        requests = [Request(self._asked, each) for each in combinations]
        labels = list(map(write_attributes, combinations))
        pairs = zip(labels, self._speaker.reply(requests, self._settings), strict=True)
        return "\n".join(f"{label:>{max(map(len, labels))}}: {each.text}" for label, each in pairs)

    def _grid(self, names: list[str]) -> list[Attributes]:
        known = self._speaker.schema.values
        values = {name: own for name in names or known if (own := known[name])}
        if not values:
            raise CdgError(
                "there are no values to vary; give combinations, as in /compare a=1; a=2"
            )
        if (count := math.prod(map(len, values.values()))) > _MOST_COMPARED:
            raise CdgError(f"that is {count} combinations, over {_MOST_COMPARED}; name fewer")
        varied = (dict(zip(values, each, strict=True)) for each in product(*values.values()))
        return [self._speaker.schema.resolve(self._attributes | each) for each in varied]

    def _names(self, text: str) -> list[str]:
        names = text.lower().replace(",", " ").split()
        self._speaker.schema.check_names(names)
        return names

    def _load_knowledge(self, path: str) -> str:
        if not isinstance(self._speaker, Grounder):
            raise CdgError("only a fallback model reads knowledge")
        if not path:
            raise CdgError("name a file or a folder, as in /knowledge notes.txt")
        self._speaker = with_documents(self._speaker, path.strip("\"'"))
        return f"Passages read: {len(self._speaker.retriever or ())}"

    def _start_again(self, _: str) -> str:
        self.reset()
        return "A new chat begins."


def _describe_verdict(reply: Reply, threshold: float) -> str:
    if reply.pinned or reply.hand_off in ("person", "topic"):
        return "    pinned" if reply.pinned else "    handed to a person"
    line = f"    answerable {reply.answerable_prob:.2f}, threshold {threshold:.2f}"
    return f"{line}; from {citation(reply.source)}" if reply.source else line
