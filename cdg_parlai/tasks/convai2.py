"""ConvAI2-CG: a speaker's third utterance, under their own persona."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from cdg_parlai.tasks.corpus import damaged, fetch, read_lines
from cdg_parlai.tasks.examples import Example, Folds, hold_out, letters
from cdg_parlai.tasks.spacing import as_typed

# `clean` and `judge` are `paper` again, so that one flag serves this corpus and DailyDialog.
SPLITS = ("paper", "every_turn", "four_to_five", "clean", "judge")
_FILES = ("train_self_original_no_cands.txt", "valid_both_original_no_cands.txt")
_SPEAKERS = ("partner's persona: ", "your persona: ")  # in the order of a line's two turns
_SILENCE = "__SILENCE__"
_HISTORY_TURNS = 4
_THIRD_TURNS = slice(4, 6)  # the fifth and sixth utterances are the two speakers' third
_VALIDATION_SHARE = 0.1


@dataclass
class _Dialogue:
    personas: tuple[list[str], list[str]] = field(default_factory=lambda: ([], []))
    turns: list[tuple[int, str]] = field(default_factory=list)  # (speaker, text)


def load(datapath: str, split: str = "paper") -> Folds:
    """`every_turn` trains on all that the training speakers say, and keeps the other folds."""
    seen, tested = (_read(path) for path in fetch("convai2", datapath, "ConvAI2", _FILES))
    test = _examples(tested, _THIRD_TURNS)
    unseen = {persona_of(example) for example in test}
    rest = [each for each in _examples(seen, _THIRD_TURNS) if persona_of(each) not in unseen]
    train, valid = hold_out(rest, _VALIDATION_SHARE)
    if split == "every_turn":
        names = {example.conversation for example in train}
        every = _examples(seen, slice(1, None))
        train = [e for e in every if e.conversation in names and persona_of(e) not in unseen]
    if split == "four_to_five":
        train, valid, test = _sized(train, 4), _sized(valid, 4), _sized(test, 5)
    return {"train": train, "valid": valid, "test": test}


def _sized(examples: Sequence[Example], sentences: int) -> list[Example]:
    return [each for each in examples if len(each.attributes["persona"]) == sentences]


def persona_of(example: Example) -> frozenset[str]:
    """The persona, whatever the order of its sentences."""
    return frozenset(map(letters, example.attributes["persona"]))


def _read(path: Path) -> list[_Dialogue]:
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
    return dialogues


def _examples(dialogues: Sequence[_Dialogue], turns: slice) -> list[Example]:
    return [example for dialogue in dialogues for example in _replies(dialogue, turns)]


def _replies(dialogue: _Dialogue, turns: slice) -> Iterator[Example]:
    texts = tuple(text for _, text in dialogue.turns)
    name = letters("".join(texts[:_HISTORY_TURNS]))  # the corpus tells a dialogue from both sides
    for index in range(len(texts))[turns]:
        if persona := dialogue.personas[dialogue.turns[index][0]]:
            history = texts[:index][-_HISTORY_TURNS:]
            yield Example(history, texts[index], {"persona": tuple(persona)}, name)
