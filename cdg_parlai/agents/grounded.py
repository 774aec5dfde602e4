"""The base of the agents that reply from a passage: the turn's own, or one found in documents."""

from collections.abc import Sequence
from dataclasses import asdict, replace
from typing import TYPE_CHECKING, ClassVar

from parlai.core.message import Message
from parlai.core.opt import Opt
from parlai.core.params import ParlaiParser
from parlai.core.torch_agent import Batch, Output
from parlai.utils.misc import warn_once

from cdg_parlai.agents import lengths
from cdg_parlai.agents.generator import GeneratorAgent, require_fp32
from cdg_parlai.attributes import Attributes
from cdg_parlai.compat.flags import check_range
from cdg_parlai.compat.text import MAX_CHARACTERS_PER_TOKEN
from cdg_parlai.errors import CdgError
from cdg_parlai.modeling.adapter import Adapter
from cdg_parlai.modeling.backbone import Backbone
from cdg_parlai.modeling.generator import Turn
from cdg_parlai.small_talk import is_small_talk

if TYPE_CHECKING:
    from cdg_parlai.documents.library import Library
    from cdg_parlai.documents.passages import Passage

_MARKER_TOKENS = 8  # the start, the passage's end, two controls and the reply's cue


class GroundedAgent(GeneratorAgent):
    ARCHITECTURE = (*GeneratorAgent.ARCHITECTURE, "tuning", "adapter_rank")
    REMEMBERED = (*GeneratorAgent.REMEMBERED, "knowledge_truncate")
    TRAINING_FIELD: ClassVar[str] = "knowledge"

    @classmethod
    def add_cmdline_args(cls, parser: ParlaiParser, partial_opt: Opt | None = None) -> ParlaiParser:
        super().add_cmdline_args(parser, partial_opt)
        group = parser.add_argument_group("Knowledge and tuning")
        group.add_argument(
            "--knowledge-file",
            help="For turns that bring no knowledge: a text, Markdown or HTML file, or a folder.",
        )
        group.add_argument(
            "--knowledge-truncate",
            type=int,
            default=512,
            help="The passage's budget in tokens, apart from the history's --text-truncate.",
        )
        group.add_argument(
            "--tuning",
            default="adapter",
            choices=["adapter", "full"],
            help="Train a low-rank adapter, or the whole backbone as the paper does.",
        )
        group.add_argument("--adapter-rank", type=int, default=8, help="The adapter's rank.")
        parser.set_defaults(learningrate=1e-3, text_truncate=96)
        return parser

    def _shared(self) -> tuple[str, ...]:
        return (*super()._shared(), "library")

    def _complete_settings(self, opt: Opt) -> None:
        super()._complete_settings(opt)
        check_range(opt, "knowledge_truncate", 1)
        check_range(opt, "adapter_rank", 1)
        if opt["tuning"] == "full":
            require_fp32(opt)
        self.library: Library | None = None
        if opt["knowledge_file"]:
            self.load_knowledge(opt["knowledge_file"])

    def load_knowledge(self, name: str) -> None:
        """Answer the turns that bring no knowledge from a file, or a folder of documents."""
        from cdg_parlai.documents.library import Library  # its libraries would slow every start

        self.library = Library("--knowledge-file", name)

    def reply_room(self, window: int) -> int:
        before = self.opt["knowledge_truncate"] + self.opt["text_truncate"] + _MARKER_TOKENS
        return min(super().reply_room(window), max(1, window - before))

    def tune(self, backbone: Backbone) -> Adapter | None:
        """Check that a turn fits the backbone, and make it trainable as --tuning says."""
        opt = self.opt
        reply = min(opt["label_truncate"], backbone.window // 4)
        room = backbone.window - reply - _MARKER_TOKENS
        if opt["knowledge_truncate"] + opt["text_truncate"] > room:
            raise CdgError(
                f"--knowledge-truncate {opt['knowledge_truncate']} and --text-truncate "
                f"{opt['text_truncate']} should add up to at most {room} with this backbone"
            )
        budget = opt["knowledge_truncate"]
        found = lengths.lengths(self._survey.passages, self.vocabulary.encode_turn, budget)
        lengths.warn_of_cuts(found, budget, "passages", "--knowledge-truncate")
        if opt["tuning"] == "full":
            backbone.unfreeze()
        return Adapter(backbone, opt["adapter_rank"]) if opt["tuning"] == "adapter" else None

    def survey(self, shown: list[Attributes]) -> list[Attributes]:
        return []

    def attributes_of(self, turn: Message) -> Attributes:
        return {}

    def chat_flags(self) -> list[str]:
        return ["--knowledge-file", "notes.txt"]

    def make_turn(self, message: Message) -> Turn:
        is_training, field = "labels" in message and hasattr(self, "optimizer"), self.TRAINING_FIELD
        if is_training and message.get(field) is None:
            raise CdgError(f'{message.get("id")} has no "{field}" field, which training needs')
        return replace(
            super().make_turn(message),
            knowledge=self._encode_knowledge(message.get("knowledge") or ""),
            answerable=message.get("answerable") is None or bool(message["answerable"]),
            is_small_talk=is_small_talk((message.get("text") or "").rstrip().rpartition("\n")[2]),
        )

    def batchify(self, obs_batch: list[Message], sort: bool = False) -> Batch:
        batch = super().batchify(obs_batch)
        found = list(map(self._look_up, batch.messages, batch.turns))
        batch["turns"], batch["passages"] = [turn for turn, _ in found], [each for _, each in found]
        return batch

    def choose_passage(self, turns: Sequence[Turn]) -> int:
        """Among one turn's versions, in the search's order."""
        return 0

    def cite(self, batch: Batch, output: Output) -> Output:
        if "answerable" in output:
            found = zip(batch.passages, output["answerable"], batch.turns, strict=True)
            output["source"] = [
                asdict(passage) if passage and answerable and not turn.is_small_talk else None
                for passage, answerable, turn in found
            ]
        return output

    def _look_up(self, message: Message, turn: Turn) -> "tuple[Turn, Passage | None]":
        if turn.knowledge or not self.library:
            return turn, None
        history = (message.get("full_text") or "").split("\n")
        count = 1 if turn.is_small_talk else self.opt.get("passages", 1)
        passages = self.library.find(history, count)
        turns = [replace(turn, knowledge=self._encode_knowledge(p.knowledge)) for p in passages]
        if not turns:
            return turn, None
        best = self.choose_passage(turns) if len(turns) > 1 else 0
        return turns[best], passages[best]

    def _encode_knowledge(self, text: str) -> tuple[int, ...]:
        budget = self.opt["knowledge_truncate"]
        tokens = self.vocabulary.encode_turn(text[: budget * MAX_CHARACTERS_PER_TOKEN])
        if len(tokens) > budget:
            warn_once(f"a passage is cut to its first {budget} tokens; see --knowledge-truncate")
        return tuple(tokens[:budget])
