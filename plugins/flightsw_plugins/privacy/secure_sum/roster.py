"""Who is in a sum, who masks with whom, and who holds the shares. Nodes are given by index.

The members stand in a ring, in an order that is drawn afresh for each sum, and each has the nearest
ceil(log2 n) on either side as neighbours: the Harary graph of Bell et al.
"""

from collections.abc import Collection, Iterable
from typing import Self

import msgspec
import numpy as np

from flightsw import Ints, stream

MOST_HOLDERS = 25


def to_bitmap(nodes: Iterable[int]) -> bytes:
    return np.packbits(np.bincount(np.fromiter(nodes, np.int64)) > 0).tobytes()


def from_bitmap(bitmap: bytes) -> list[int]:
    return np.flatnonzero(np.unpackbits(np.frombuffer(bitmap, np.uint8))).tolist()


def threshold_of(holder_count: int) -> int:
    """Over a third, and never one alone. A lost relay cuts live holders off, so a majority often fails."""
    return max(holder_count // 3 + 1, 2)


def reach_of(member_count: int) -> int:
    return (member_count - 1).bit_length()


class Terms(msgspec.Struct, array_like=True, frozen=True):
    """What the ground says of a sum. It is the same for everyone."""

    number: int
    """Sums count from 1."""
    deadline_ns: int
    members: bytes
    holders: tuple[int, ...]

    @classmethod
    def decode(cls, data: bytes) -> Self:
        return msgspec.msgpack.decode(data, type=cls)

    @property
    def threshold(self) -> int:
        return threshold_of(len(self.holders))


class MaskGraph:
    """Every node works it out from the seed and the terms, so the ground does not pick the neighbours."""

    def __init__(self, seed: int, terms: Terms) -> None:
        members = np.array(from_bitmap(terms.members), np.int64)
        self.members: Ints = stream(seed, "secure sum", terms.number).permutation(members)
        self.places = dict(zip(self.members.tolist(), range(len(members)), strict=True))
        self._reach = reach_of(len(members))

    def neighbours(self, member: int) -> list[int]:
        near = self.places[member] + np.arange(-self._reach, self._reach + 1)
        return sorted(set(self.members.take(near, mode="wrap").tolist()) - {member})

    def exposed(self, survivors: Collection[int], least: int) -> set[int]:
        """The survivors that have been cut off in a group of fewer than `least`.

        Once the masks of those who dropped out are known, each connected group's sum can be read by itself.
        """
        places = np.sort(np.array([self.places[each] for each in survivors], np.int64))
        groups = np.split(places, np.flatnonzero(np.diff(places) > self._reach) + 1)
        if len(groups) > 1 and places[0] + len(self.members) - places[-1] <= self._reach:
            groups[0] = np.concatenate([groups[0], groups.pop()])
        return {member for group in groups if len(group) < least for member in self.members[group].tolist()}
