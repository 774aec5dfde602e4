"""Prompts: the task-oriented one, and conditioners that turn attributes into embeddings."""

from itertools import cycle, islice

import torch
from torch import Tensor, nn

from cdg_parlai.core.attributes import Attributes, Schema, Value
from cdg_parlai.engine.backbones.backbone import Backbone
from cdg_parlai.engine.text.vocabulary import ChatVocabulary, Vocabulary

# At a rate that suits the task prompt, an unscaled correction outgrows the words within a
# few steps, and their meaning is lost. Saved weights depend on this number.
_CORRECTION_SCALE = 0.05
_TASK_IN_WORDS = (
    "The following is an everyday conversation between two people, A and B. A note before "
    "B's last line describes B, and B then replies to A in one short, natural line that "
    "clearly matches the note."
)
_TASK_FOR_A_CHAT = (
    "This is an everyday conversation. A note after my last message describes you. Reply to me "
    "in one short, natural line that clearly matches the note."
)


def task_prompt(
    backbone: Backbone, vocabulary: Vocabulary, length: int, from_words: bool
) -> nn.Parameter:
    """A trained prompt that starts from a description of the task, or from noise."""
    words = backbone.embed(task_words(vocabulary, length))
    if from_words:
        return nn.Parameter(words)
    spread = backbone.embed(vocabulary.encode(_TASK_IN_WORDS)).std()
    return nn.Parameter(torch.randn_like(words) * spread)


def task_words(vocabulary: Vocabulary, length: int) -> list[int]:
    """The task's description, repeated or cut at the front so that it always ends the same."""
    is_chat = isinstance(vocabulary, ChatVocabulary)
    description = vocabulary.ended(_TASK_FOR_A_CHAT if is_chat else _TASK_IN_WORDS)
    return list(islice(cycle(reversed(description)), length))[::-1]


class Conditioner(nn.Module):
    """Gives attributes as the plain words of their values, padded to `min_length` tokens."""

    def __init__(self, vocabulary: Vocabulary, min_length: int = 0) -> None:
        super().__init__()
        self.vocabulary = vocabulary
        self.min_length = min_length

    def forward(self, backbone: Backbone, attributes: Attributes) -> Tensor:
        """Returns (tokens, width)."""
        return backbone.embed(self.tokens(attributes))

    def tokens(self, attributes: Attributes) -> list[int]:
        tokens = [token for value in attributes.values() for token in self.words(value)]
        return tokens + [self.vocabulary.padding] * (self.min_length - len(tokens))

    def words(self, value: Value) -> list[int]:
        text = value if isinstance(value, str) else " ".join(value)
        return self.vocabulary.encode(" " + " ".join(text.split()))


class NoConditioner(Conditioner):
    """Shows the backbone no attribute."""

    def tokens(self, attributes: Attributes) -> list[int]:
        return []


class PlainText(Conditioner):
    """A line that an untrained backbone can read: "(B's emotion: fear; B's act: inform)"."""

    def tokens(self, attributes: Attributes) -> list[int]:
        items = attributes.items()
        is_chat = isinstance(self.vocabulary, ChatVocabulary)  # it then follows the user's words
        lead, whose = (" ", "your reply's") if is_chat else ("", "B's")
        notes = [
            f"{whose} {n}: {v.replace('|', ' ') if isinstance(v, str) else ' '.join(v)}"
            for n, v in items
        ]
        line = lead + " ".join(f"({'; '.join(notes)})".split())
        return self.vocabulary.ended(line) if notes else []


class ValuePrompts(Conditioner):
    """CatPrompt's: a prompt for each value, started from its words. They are joined in order."""

    def __init__(
        self, backbone: Backbone, vocabulary: Vocabulary, schema: Schema, length: int
    ) -> None:
        super().__init__(vocabulary)
        self._length = length
        self._values = [(name, v) for name, values in schema.values.items() for v in values or ()]
        # Apart, so that the optimizer leaves alone those that a batch does not use.
        starts = (backbone.embed(self.tokens({name: value})) for name, value in self._values)
        self.prompts = nn.ParameterList(starts)

    def tokens(self, attributes: Attributes) -> list[int]:
        return [t for v in attributes.values() for t in islice(cycle(self.words(v)), self._length)]

    def forward(self, backbone: Backbone, attributes: Attributes) -> Tensor:
        chosen = [self.prompts[self._values.index((n, str(v)))] for n, v in attributes.items()]
        return torch.cat([backbone.embed([]), *chosen])


class SharedMlp(Conditioner):
    """The paper's attribute-oriented prompt: one MLP over every token of every value."""

    def __init__(self, vocabulary: Vocabulary, min_length: int, width: int, hidden: int) -> None:
        super().__init__(vocabulary, min_length)
        self.first = nn.Linear(width, hidden)
        self.second = nn.Linear(hidden, width)

    def forward(self, backbone: Backbone, attributes: Attributes) -> Tensor:
        return self.mlp(super().forward(backbone, attributes))

    def mlp(self, embeddings: Tensor) -> Tensor:
        return self.second(self.first(embeddings).tanh())


class ResidualMlp(SharedMlp):
    """The shared MLP as a correction to the words, so that training starts from their meaning.

    The MLP also sees the attribute's name, which tells `price=high` from `urgency=high`.
    """

    def __init__(self, vocabulary: Vocabulary, min_length: int, width: int, hidden: int) -> None:
        super().__init__(vocabulary, min_length, width, hidden)
        nn.init.zeros_(self.second.weight)
        nn.init.zeros_(self.second.bias)

    def forward(self, backbone: Backbone, attributes: Attributes) -> Tensor:
        words = backbone.embed(self.tokens(attributes))
        names, start = torch.zeros_like(words), 0
        for name, value in attributes.items():
            end = start + len(self.words(value))
            names[start:end] = backbone.embed(self.words(name)).mean(dim=0)
            start = end
        return words + _CORRECTION_SCALE * self.mlp(words + names)
