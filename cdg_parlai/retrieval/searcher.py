"""The models of a search, and the libraries that they make of a folder or of a turn's own text."""

from collections.abc import Sequence
from functools import cached_property, lru_cache, partial
from importlib import import_module
from typing import Any

import torch

from cdg_parlai.core.evidence import Evidence
from cdg_parlai.retrieval import index
from cdg_parlai.retrieval.library import Embed, Library, Rerank
from cdg_parlai.retrieval.passages import passages_of, read_passages

_MOST_EMBEDDED = 48  # passages of a turn's own text, since someone is waiting


class Searcher:
    """A model that is named "none" is left out. Each is loaded when it is first needed.

    in_int8: the reranker. The embedder's vectors are kept on disk, so it is always in fp32.
    """

    def __init__(
        self,
        embedding_model: str,
        reranking_model: str,
        device: torch.device,
        in_int8: bool = False,
    ) -> None:
        self._embedding_model, self._reranking_model = embedding_model, reranking_model
        self._device, self._in_int8 = device, in_int8

    def open(self, flag: str, name: str) -> Library:
        with index.opened(name) as kept:
            passages = read_passages(flag, name, kept)
            return Library(passages, self.embed, self.rerank, self.remembering(kept))

    def search(self, text: str, history: Sequence[str], count: int) -> list[Evidence]:
        """In a text that is not kept. If it has few passages, they are all found."""
        if not (library := _by_words(text)):
            return []
        if len(library) <= count:
            return [Evidence(passage, 0.0) for passage in library.passages]
        near = [each.passage for each in library.retrieve([history], _MOST_EMBEDDED)[0]]
        passages = list(dict.fromkeys(near + library.passages[:_MOST_EMBEDDED]))[:_MOST_EMBEDDED]
        return Library(passages, self.embed, self.rerank).retrieve([history], count)[0]

    @cached_property
    def embed(self) -> Any:
        return self._load("Embedder", "--embedding-model", self._embedding_model)

    @cached_property
    def rerank(self) -> Rerank | None:
        model = self._load(
            "CrossEncoder", "--reranking-model", self._reranking_model, self._in_int8
        )
        return model and (lambda pairs: model(pairs)[:, -1].numpy())

    def remembering(self, kept: index.Index) -> Embed | None:
        return self.embed and partial(kept.vectors, embed=self.embed, model=self.embed.identity)

    def _load(self, kind: str, flag: str, name: str, *more: object) -> Any:
        if name.lower() == "none":
            return None
        # Imported only now, since transformers would slow a search by words alone.
        make = getattr(import_module("cdg_parlai.engine.encoders"), kind)
        return make(flag, name, self._device, *more)


@lru_cache(maxsize=8)  # a chat brings the same text with every turn
def _by_words(text: str) -> Library | None:
    passages = passages_of(text)
    return Library(passages) if passages else None


shared = lru_cache(maxsize=2)(Searcher)  # so that each library does not load the models again
