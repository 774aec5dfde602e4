"""ConvAI2-CG: a speaker's third utterance, under their own persona."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

from cdg_parlai.tasks.corpus import damaged, fetch, read_lines
from cdg_parlai.tasks.examples import Example, Folds, hold_out, letters
from cdg_parlai.tasks.spacing import as_typed

_FILES = ("train_self_original_no_cands.txt", "valid_both_original_no_cands.txt")
_SPEAKERS = ("partner's persona: ", "your persona: ")  # in the order of a line's two turns
_SILENCE = "__SILENCE__"
_HISTORY_TURNS = 4
_VALIDATION_SHARE = 0.1


@dataclass
class _Dialogue:
    personas: tuple[list[str], list[str]] = field(default_factory=lambda: ([], []))
    turns: list[tuple[int, str]] = field(default_factory=list)  # (speaker, text)


def load(datapath: str) -> Folds:
    seen, test = (_read(path) for path in fetch("convai2", datapath, "ConvAI2", _FILES))
    unseen = {persona_of(example) for example in test}
    train, valid = hold_out([e for e in seen if persona_of(e) not in unseen], _VALIDATION_SHARE)
    return {"train": train, "valid": valid, "test": test}


def persona_of(example: Example) -> frozenset[str]:
    """The persona, whatever the order of its sentences."""
    return frozenset(map(letters, example.attributes["persona"]))


def _read(path: Path) -> list[Example]:
    dialogues: list[_Dialogue] = []
    for number, line in read_lines(path):
        position, _, content = line.strip().partition(" ")
        if position == "1":
            dialogues.append(_Dialogue())
        is_persona = content.startswith(_SPEAKERS)
        if not (dialogues and position.isdigit() and (is_persona or "\t" in content)):
            raise damaged(path, f"has no numbered persona or pair of turns on line {number}")
        if is_persona:
            speaker = int(content.startswith(_SPEAKERS[1]))
            dialogues[-1].personas[speaker].append(as_typed(content.partition(": ")[2]))
        else:
            pair = enumerate(content.split("\t")[:2])
            dialogues[-1].turns += [(s, as_typed(text)) for s, text in pair if text != _SILENCE]
    return [example for dialogue in dialogues for example in _examples(dialogue)]


def _examples(dialogue: _Dialogue) -> Iterator[Example]:
    texts = tuple(text for _, text in dialogue.turns)
    name = letters("".join(texts[:_HISTORY_TURNS]))  # the corpus tells a dialogue from both sides
    # The fifth and sixth utterances are the two speakers' third.
    for index in range(_HISTORY_TURNS, min(_HISTORY_TURNS + 2, len(texts))):
        if persona := dialogue.personas[dialogue.turns[index][0]]:
            history = texts[index - _HISTORY_TURNS : index]
            yield Example(history, texts[index], {"persona": tuple(persona)}, name)
