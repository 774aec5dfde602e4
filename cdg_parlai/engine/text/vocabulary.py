"""Dialogue as tokens. Text only ever becomes ordinary tokens, never special ones."""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from copy import copy
from functools import cached_property
from itertools import chain
from typing import Any, NamedTuple

from cdg_parlai.core.errors import CdgError
from cdg_parlai.engine.text.chat import ChatTemplate, Frames

MAX_CHARACTERS_PER_TOKEN = 32  # a text is cut by this first, so that a huge one costs little
# In revision 1 a digit could lose the space before it, and a turn always ended with a token of
# its own. Before 3, Qwen and Llama 3 ran through transformers. A saved model keeps the revision
# that it was trained with.
REVISION = 3
_TEXT_THEN_BREAK = re.compile(r"[^\r\n]*\S\n+")


class Tokenizer(NamedTuple):
    backend: Any  # the tokenizers library's
    start: int | None
    end: int


class Vocabulary:
    """A tokenizer, and the way that turns are written for the backbone.

    `speakers` writes a transcript of "A: ..." and "B: ..." lines, which a plain language
    model has seen before. `eos` ends each turn with the end token, as DialoGPT expects.

    A model reads `start`, any prompt or passage, a transcript and `cue`, and writes up to `end`.
    """

    def __init__(self, tokenizer: Tokenizer, turn_format: str, revision: int = REVISION) -> None:
        self.revision = revision
        self._tokenizer = tokenizer.backend
        self._tokenizer.encode_special_tokens = True
        self._tokenizer.no_truncation()
        self._tokenizer.no_padding()
        self._special = {tokenizer.end, *self._special_added_tokens()}
        self._size = self._tokenizer.get_vocab_size()  # slow: it copies the vocabulary
        self._line_break = self._ids("\n")
        self.start = [t for t in self._tokenizer.encode("").ids if t == tokenizer.start]
        self.padding: int = tokenizer.end
        self._joins_ends = turn_format == "speakers" and revision > 1
        if turn_format == "speakers":
            self._lead, self.end = " ", self._line_break[-1]
            self._partner, self.cue = self.encode("A:"), self.encode("B:")
        else:
            self._lead, self.end = "", tokenizer.end
            self._partner, self.cue = [], []
        self.pause = self.end  # follows a prompt or a passage

    def __len__(self) -> int:
        return self._size

    def encode(self, text: str) -> list[int]:
        """Tokenize `text` as it stands after a line break, with no space added before it."""
        tokens, size = self._ids("\n" + text), len(self._line_break)
        if tokens[:size] != self._line_break and self.revision > 1:
            return self._ids(text)  # the line break took the text's first space with it
        return tokens[size:]

    def ended(self, text: str) -> list[int]:
        """`text` and a pause. Some tokenizers have one piece for a stop and a line break."""
        return self.encode(text + "\n") if self._joins_ends else [*self.encode(text), self.pause]

    def encode_turn(self, text: str) -> list[int]:
        words = text.split()
        return self.encode(self._lead + " ".join(words)) if words else []

    def whole_turn(self, text: str) -> list[int]:
        words = text.split()
        return self.ended(self._lead + " ".join(words)) if words else [self.end]

    def decode(self, tokens: Sequence[int]) -> str:
        return self._tokenizer.decode(list(tokens), skip_special_tokens=False)

    def pieces(self, tokens: Sequence[int]) -> list[str]:
        """Each token's own text, with the space before it."""
        return [self._texts[token] for token in tokens]

    def ways_to_write(self, text: str, most: int) -> Iterator[list[int]]:
        """Every run of up to `most` tokens that reads `text`."""
        if text in self._tokens:
            yield [self._tokens[text]]
        for cut in range(1, len(text)) if most > 1 else ():
            if (first := self._tokens.get(text[:cut])) is not None:
                yield from ([first, *rest] for rest in self.ways_to_write(text[cut:], most - 1))

    def transcript(self, turns: Sequence[str]) -> list[int]:
        """Join turns, of which the last is the partner's."""
        tokens: list[int] = []
        for index, turn in enumerate(turns):
            speaker = self._partner if (len(turns) - index) % 2 else self.cue
            tokens += [*speaker, *self.whole_turn(turn)]
        return tokens

    @cached_property
    def endings(self) -> list[int]:
        """Tokens that hold a reply's last mark and its end together."""
        texts = enumerate(self._texts) if self._joins_ends else ()
        return [token for token, text in texts if _TEXT_THEN_BREAK.fullmatch(text)]

    @cached_property
    def unspeakable(self) -> list[int]:
        """Tokens that no reply may hold: special ones and line breaks, except its ends."""
        breaks = {token for token, text in enumerate(self._texts) if "\n" in text or "\r" in text}
        return sorted((self._special | breaks) - {self.end, *self.endings})

    @cached_property
    def blank(self) -> list[int]:
        """Tokens that show nothing."""
        return [
            token
            for token, text in enumerate(self._texts)
            if not any(letter.isprintable() for letter in text.strip())
        ]

    @cached_property
    def _texts(self) -> list[str]:
        # After a line break, since some decoders drop the space that opens a text.
        rows = [[*self._line_break, token] for token in range(len(self))]
        return [text.partition("\n")[2] for text in self._tokenizer.decode_batch(rows)]

    @cached_property
    def _tokens(self) -> dict[str, int]:
        return {text: token for token, text in enumerate(self._texts)}

    def _special_added_tokens(self) -> list[int]:
        added = self._tokenizer.get_added_tokens_decoder()
        return [token for token, entry in added.items() if entry.special]

    def _ids(self, text: str) -> list[int]:
        # A terminal in another encoding hands over lone surrogates, which tokenizers refuses.
        text = text.encode(errors="replace").decode()
        return self._tokenizer.encode(text, add_special_tokens=False).ids


class ChatVocabulary(Vocabulary):
    """Writes turns by the backbone's chat template.

    Prompts and passages then open the user's first message, and attributes close the last.
    """

    system_frames: Frames | None = None  # some templates have no place for a system message

    def __init__(self, tokenizer: Tokenizer, template: ChatTemplate, system_message: str) -> None:
        frames = self._frames = template.frames(tokenizer.backend, bool(system_message))
        with suppress(CdgError):
            self.system_frames = template.frames(tokenizer.backend, has_system=True)
        # Some tokenizers do not mark their template's tokens as special, and would read typed ones.
        added = tokenizer.backend.get_added_tokens_decoder()
        opening = [*frames.opening, *(self.system_frames or frames).opening]
        used = chain(*opening, frames.to_reply, frames.to_partner, frames.cue)
        markers = [added[token].content for token in used if token in added]
        tokenizer.backend.add_special_tokens([each for each in markers if each.strip()])
        super().__init__(tokenizer, "chat")
        self._open(frames, system_message)
        self.cue, self.end = frames.cue, frames.to_partner[0]
        self.padding = self.pause = self._line_break[-1]

    def instructed(self, system_message: str) -> "ChatVocabulary":
        """A copy whose chats open with another system message."""
        if not self.system_frames:
            raise CdgError("this model's chat template takes no system message")
        (other := copy(self))._open(self.system_frames, system_message)
        return other

    def _open(self, frames: Frames, system_message: str) -> None:
        system = self.encode(frames.leads.get("system", "") + system_message)
        before, *after = frames.opening
        self.system_message, self.start = system_message, [*before, *system, *chain(*after)]

    def whole_turn(self, text: str) -> list[int]:
        return [*self._message(text, "assistant"), self.end]

    def transcript(self, turns: Sequence[str]) -> list[int]:
        """The user speaks first, if only by an empty message."""
        first, *later = turns if len(turns) % 2 else ["", *turns]
        tokens = self._message(first, "user")
        for reply, answer in zip(later[::2], later[1::2], strict=True):
            tokens += self._frames.to_reply + self._message(reply, "assistant")
            tokens += self._frames.to_partner + self._message(answer, "user")
        return tokens

    def _message(self, text: str, role: str) -> list[int]:
        words = text.split()
        return self.encode(self._frames.leads[role] + " ".join(words)) if words else []
