"""What is in a `Masked`: a vector, and then the encrypted shares of each satellite that is in it."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import msgspec
import numpy as np

from flightsw import Model, Node
from flightsw.learning import Masked
from flightsw_plugins.privacy.secure_sum.vectors import Quantiser, Vector


class Shares(msgspec.Struct, array_like=True):
    number: int
    """That of the sum."""
    by_author: dict[int, bytes]


class Part(NamedTuple):
    """One satellite's masked update, or several added up. Its vector stays in the store until it is used."""

    masked: Masked
    shares: Shares


def nothing() -> Masked:
    """The answer of a satellite with no update, so that nobody waits for it."""
    return Masked(np.empty(0, np.uint8))


def pack(vector: Vector, shares: Shares, sources: Sequence[Model]) -> Masked:
    content = np.concatenate([vector.view(np.uint8), np.frombuffer(msgspec.msgpack.encode(shares), np.uint8)])
    updates = [update for each in sources for update in each.updates]
    return Masked(content, sum(each.samples for each in sources), updates, sources[0].round_number)


def read(node: Node, quantiser: Quantiser, given: Iterable[Masked], number: int | None = None) -> list[Part]:
    """Those of a sum, or of the newest among them, with no satellite twice. The others are dropped."""
    start = quantiser.size_bytes(node.mission.architecture.parameter_count)
    parts = [
        Part(each, msgspec.msgpack.decode(each.content[start:].data, type=Shares))
        for each in given
        if each.updates
    ]
    number = number or max((part.shares.number for part in parts), default=0)
    kept, authors = [], set[int]()
    for part in parts:
        if part.shares.number != number:
            node.drop(part.masked, "late")
        elif not authors.isdisjoint(part.shares.by_author):
            node.drop(part.masked, "overlaps another part of its sum")
        else:
            authors.update(part.shares.by_author)
            kept.append(part)
    return kept


def add(node: Node, quantiser: Quantiser, parts: Sequence[Part]) -> tuple[Vector, Shares]:
    """One vector at a time, so that many large ones fit in memory."""
    total = np.zeros(node.mission.architecture.parameter_count + 1, quantiser.dtype)
    for part in parts:
        total += part.masked.content[: total.nbytes].view(total.dtype)
    by_author = {author: shares for part in parts for author, shares in part.shares.by_author.items()}
    return total, Shares(parts[0].shares.number, by_author)
