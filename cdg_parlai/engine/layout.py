"""A tree of segments laid out as one sequence, so that shared beginnings are read once.

A token sees the tokens on its path from the root, at the positions that the path
alone would give them. Reading the tree therefore equals reading every path apart.
"""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass

import torch
from torch import Tensor


class Segment:
    """A run of input embeddings, (length, width), that continues `parent`. It may be empty."""

    def __init__(self, embeddings: Tensor, parent: "Segment | None" = None) -> None:
        self.embeddings = embeddings
        self.parent = parent
        self.start: int = parent.end if parent else 0
        self.length = len(embeddings)
        self.end: int = self.start + self.length

    def then(self, embeddings: Tensor) -> "Segment":
        return Segment(embeddings, self)

    def lineage(self) -> "list[Segment]":
        """The segments from the root down to this one."""
        return [*self.parent.lineage(), self] if self.parent else [self]


@dataclass(frozen=True)
class Block:
    """Consecutive queries, and only the keys that some of them see."""

    keys: Tensor  # (keys,) token indices
    mask: Tensor  # (queries, keys), True where visible


class Layout:
    """The segments above `leaves`, in depth-first order."""

    def __init__(self, leaves: Iterable[Segment]) -> None:
        self.leaves = list(dict.fromkeys(leaves))
        children: dict[Segment | None, dict[Segment, None]] = defaultdict(dict)
        for leaf in self.leaves:
            for segment in leaf.lineage():
                children[segment.parent][segment] = None

        self._offsets: dict[Segment, int] = {}
        subtree_ends: dict[Segment, int] = {}

        def place(segments: Iterable[Segment], offset: int) -> int:
            for segment in segments:
                self._offsets[segment] = offset
                offset = subtree_ends[segment] = place(children[segment], offset + segment.length)
            return offset

        self.size = place(children[None], 0)
        order = list(self._offsets)
        self.embeddings = torch.cat([segment.embeddings for segment in order])
        self.positions = torch.tensor([p for s in order for p in range(s.start, s.end)])
        # Depth-first order makes the mask an interval: token j is seen by j <= i < reach[j].
        self._reach = torch.tensor([subtree_ends[s] for s in order for _ in range(s.length)])

    def tokens(self, segment: Segment) -> list[int]:
        offset = self._offsets[segment]
        return list(range(offset, offset + segment.length))

    def path(self, segment: Segment) -> list[int]:
        return [token for ancestor in segment.lineage() for token in self.tokens(ancestor)]

    def last(self, segment: Segment) -> int:
        """The token that predicts what follows `segment`."""
        return next(self.tokens(s)[-1] for s in reversed(segment.lineage()) if s.length)

    def mask(self, queries: Tensor, keys: Tensor) -> Tensor:
        """Which of the tokens `keys` each of `queries` sees: (queries, keys)."""
        return (keys <= queries[:, None]) & (queries[:, None] < self._reach[keys])

    def blocks(self, size: int, first: int = 0) -> list[Block]:
        """Cut the mask into blocks, so that attention grows with the paths and not the tree."""
        blocks = []
        for start in range(first, self.size, size):
            end = min(start + size, self.size)
            keys = (self._reach[:end] > start).nonzero()[:, 0]
            blocks.append(Block(keys, self.mask(torch.arange(start, end), keys)))
        return blocks
