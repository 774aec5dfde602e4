"""ParlAI's dictionary and history, over a backbone's own tokenizer."""

from parlai.core.message import Message
from parlai.core.torch_agent import History

from cdg_parlai.core.exchange import spoken_lines
from cdg_parlai.engine.text.vocabulary import Vocabulary


class NoDictionary:
    """The least of `DictionaryAgent` that `TorchAgent` starts with."""

    null_token, start_token, end_token = "__null__", "__start__", "__end__"

    def __getitem__(self, token: str) -> int:
        return -1


class NoHistory(History):
    def parse(self, text: str) -> list[int]:
        return []

    def update_history(self, obs: Message, temp_history: str | None = None) -> None:
        pass

    def add_reply(self, text: str) -> None:
        pass


class BackboneDictionary(NoDictionary):
    """The part of `DictionaryAgent` that `TorchGeneratorAgent` uses."""

    def __init__(self, vocabulary: Vocabulary) -> None:
        self.vocabulary = vocabulary

    def __len__(self) -> int:
        return len(self.vocabulary)

    def __getitem__(self, token: str) -> int:
        return self.vocabulary.end if token == self.end_token else -1

    def txt2vec(self, text: str) -> list[int]:
        return self.vocabulary.encode_turn(text)

    def vec2txt(self, tokens: list[int]) -> str:
        return self.vocabulary.decode(tokens).strip()


class TurnHistory(History):
    """Takes each line as a turn, and keeps only the turns' texts."""

    def parse(self, text: str) -> list[int]:
        return []

    def update_history(self, obs: Message, temp_history: str | None = None) -> None:
        if obs.get("text") is not None:
            # Each turn takes a token, so more lines cannot fit.
            obs = Message(text="\n".join(spoken_lines(obs["text"])[-self.max_len :]))
        super().update_history(obs, temp_history)

    def turns(self) -> list[str]:
        return self.history_strings + ([self.temp_history] if self.temp_history else [])
