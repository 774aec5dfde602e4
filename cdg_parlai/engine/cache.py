"""The keys and values of prompts that are being continued.

Each prompt has one shelf in a store, which all its rows share, and a mask says what each row sees.
So guidance branches and beams hold one copy of the history, and reordering beams moves only the
mask. Caches that share a store can take a step together.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple
from weakref import WeakSet

import torch
from torch import Tensor
from torch.nn.functional import pad
from torch.nn.utils.rnn import pad_sequence

_SPARE_STEPS = 8  # few, since the int8 engine attends to the spare slots too
_LANES = 32


def whole_lanes(slots: int) -> int:
    """A vectorised sum then rounds alike however many slots are spare. int8 would amplify that."""
    return slots + -slots % _LANES


class Newcomers(NamedTuple):
    """A step's tokens on some shelves, each of which has as many rows."""

    shelves: Tensor  # (shelves,)
    slots: Tensor  # (shelves, rows)
    visible: Tensor  # (shelves, rows, the slots in use)


@dataclass(frozen=True)
class Seating:
    """Where a step's tokens go in a store, and what each of them sees there."""

    states: Tensor  # (layers, 2, shelves, key heads, slots, width)
    places: Tensor  # (3, tokens): each one's shelf, slot and row
    askers: Tensor  # (shelves, rows): each row's token. A spare row has any
    visible: Tensor  # (shelves, rows, the slots in use)

    @classmethod
    def of(cls, states: Tensor, parts: Sequence[Newcomers]) -> "Seating":
        size = (max(part.visible.shape[axis] for part in parts) for axis in (1, 2))
        seen, places = parts[0].visible.new_zeros(states.shape[2], *size), []
        seen[:, :, 0].fill_(True)  # a row that saw nothing would give NaN
        for shelves, slots, visible in parts:
            seen[shelves, : visible.shape[1], : visible.shape[2]] = visible
            rows = torch.arange(slots.shape[1], device=seen.device)
            places.append(torch.stack(torch.broadcast_tensors(shelves[:, None], slots, rows)))
        shelf, _, row = joined = torch.cat([each.flatten(1) for each in places], dim=1)
        askers = joined.new_zeros(seen.shape[:2])
        askers[shelf, row] = torch.arange(len(row), device=seen.device)
        return cls(states, joined, askers, seen)


class Store:
    """states: as in a seating. A shelf is free once its cache is gone."""

    def __init__(self, states: Tensor) -> None:
        self.states = states
        self.caches: WeakSet[TreeCache] = WeakSet()

    def lend(self, count: int, slots: int, rows: int) -> list[int]:
        taken = {shelf for cache in self.caches for shelf in cache.shelves}
        shelves = [shelf for shelf in range(len(taken) + count) if shelf not in taken][:count]
        self._make_room(max([*taken, *shelves]) + 1, slots, rows)
        return shelves

    def seat(self, caches: Sequence["TreeCache"]) -> Seating:
        """For the rows that each of `caches` has just been extended by."""
        count = self._close_gaps()
        self._make_room(count, 0, max(cache.visible.shape[1] for cache in caches))
        parts = [Newcomers(own.index, own.newest, own.visible) for own in caches]
        return Seating.of(self.states[:, :, :count], parts)

    def _close_gaps(self) -> int:
        """Move the last shelves into the free ones, and return how many are taken."""
        taken = [shelf for cache in self.caches for shelf in cache.shelves]
        free = iter(sorted(set(range(len(taken))) - set(taken)))
        for cache in self.caches:
            moves = {shelf: next(free) for shelf in cache.shelves if shelf >= len(taken)}
            for old, new in moves.items():
                self.states[:, :, new] = self.states[:, :, old]
            if moves:
                cache.move_to([moves.get(shelf, shelf) for shelf in cache.shelves])
        return len(taken)

    def _make_room(self, shelves: int, slots: int, rows: int) -> None:
        """It also shrinks, so that one long prompt does not slow all that follow it."""
        layers, _, own_shelves, heads, own_slots, width = self.states.shape
        slots = max([slots, *(cache.visible.shape[2] for cache in self.caches)])
        roomy = whole_lanes(slots + max(rows * _SPARE_STEPS, slots // 8))
        if shelves <= own_shelves and slots <= own_slots <= 2 * roomy:
            return
        count = max(shelves, 2 * own_shelves if shelves > own_shelves else own_shelves)
        kept = self.states[:, :, :shelves, :, :slots]
        self.states = kept.new_zeros(layers, 2, count, heads, roomy, width)
        self.states[:, :, : kept.shape[2], :, : kept.shape[4]] = kept


class TreeCache:
    """Some prompts' shelves. visible: each one's (rows, slots), true where a row sees a slot."""

    def __init__(self, store: Store, visible: Sequence[Tensor]) -> None:
        self.store, device = store, store.states.device
        self.visible = pad_sequence([own.T for own in visible], batch_first=True).mT.to(device)
        # (prompts, rows): the slots that were filled last.
        self.newest = torch.tensor([[own.shape[1] - 1] for own in visible], device=device)
        prompts, rows, slots = self.visible.shape
        self.move_to(store.lend(prompts, slots, rows))
        store.caches.add(self)

    def move_to(self, shelves: list[int]) -> None:
        self.shelves, self.index = shelves, torch.tensor(shelves, device=self.visible.device)

    def shelf_views(self) -> list[Tensor]:
        """Each prompt's part of the store. They hold until the store is next used."""
        return [self.store.states[:, :, shelf, None] for shelf in self.shelves]

    @property
    def states(self) -> list[Tensor]:
        """Views of each layer's slots that are in use. The store must be this cache's alone."""
        assert self.shelves == list(range(len(self.shelves)))
        return list(self.store.states[:, :, : len(self.shelves), :, : self.visible.shape[2]])

    def extend(self, prompts: Tensor, origins: Tensor) -> None:
        """Keep only `prompts`, and add a slot for each new row."""
        if len(prompts) < len(self.shelves):
            self.move_to([self.shelves[prompt] for prompt in prompts.tolist()])
        rows = origins.shape[1]
        self.newest = self.newest[prompts, -1:] + torch.arange(1, rows + 1, device=origins.device)
        inherited = pad(self.visible[prompts[:, None], origins], (0, rows))
        self.visible = inherited.scatter_(2, self.newest[:, :, None], True)
