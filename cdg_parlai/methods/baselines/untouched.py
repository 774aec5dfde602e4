"""What FUDGE, PPLM and CoCon share: a backbone that reads a turn with no prompt at all."""

from collections.abc import Sequence

from torch import Tensor

from cdg_parlai.core.errors import CdgError
from cdg_parlai.engine.backbones.backbone import Backbone, Reader
from cdg_parlai.engine.backbones.transformer import Transformer
from cdg_parlai.engine.layout import Segment
from cdg_parlai.methods.generator import Generator, GeneratorMethod, Turn


class Untouched(Generator):
    def context(self, turn: Turn, reply_length: int) -> Tensor:
        """The embeddings before the reply, with as much history as the window has room for."""
        start, cue = self.vocabulary.start, self.vocabulary.cue
        room = self.backbone.window - len(start) - len(cue) - reply_length
        return self.backbone.embed([*start, *turn.history[-room:], *cue])

    def start_unsteered(self, turns: Sequence[Turn], max_length: int) -> Reader:
        return self.backbone.start([[Segment(self.context(turn, max_length))] for turn in turns])


def opened(backbone: Backbone, method: GeneratorMethod) -> Transformer:
    """For a method that reaches inside the forward pass."""
    if not isinstance(backbone, Transformer):
        raise CdgError(f"{method.NAME} needs a --backbone of the GPT-2, Llama or Qwen family")
    if method.quantize == "int8" or method.gradient_checkpointing:
        raise CdgError(f"{method.NAME} cannot use --quantize or --gradient-checkpointing")
    return backbone
