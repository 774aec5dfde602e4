"""The passages of a file or a folder, ready to be searched."""

from collections.abc import Sequence

from cdg_parlai.core.evidence import Evidence
from cdg_parlai.retrieval.passages import read_passages
from cdg_parlai.retrieval.search import Search


class Library:
    def __init__(self, flag: str, name: str) -> None:
        self.passages = read_passages(flag, name)
        self.search = Search([passage.knowledge for passage in self.passages])

    def __len__(self) -> int:
        return len(self.passages)

    def retrieve(self, histories: Sequence[Sequence[str]], count: int) -> list[list[Evidence]]:
        """The likeliest passages for each last turn, the best first. A lone one always is."""
        return [self._find(history, count) for history in histories]

    def _find(self, history: Sequence[str], count: int) -> list[Evidence]:
        found = self.search.best(history, count) or ({0: 0.0} if len(self) == 1 else {})
        return [Evidence(self.passages[index], score) for index, score in found.items()]
