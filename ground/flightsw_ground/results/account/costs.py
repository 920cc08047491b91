"""What each cause cost a mission, and where it cost most."""

from collections import defaultdict
from collections.abc import Callable, Iterable
from typing import NamedTuple

from flightsw_ground.results.account.records import Loss

DIRECTIONS = ("up", "down", "crosslink")
_TOLERATED_SHARE = 0.02
"""Any mission loses the odd update at the very end of a contact, whatever its resources."""


class CauseCost(NamedTuple):
    updates: float
    satellites: int
    """How many lost something."""
    example: Loss
    """The first loss of the commonest kind, at the satellite that had most of that kind."""

    def binds(self, aggregated: int) -> bool:
        return self.updates > _TOLERATED_SHARE * (aggregated + self.updates)


def costs(losses: Iterable[Loss]) -> dict[str, CauseCost]:
    """By cause, the largest first."""
    found = {}
    for own in _grouped([loss for loss in losses if loss.updates], lambda loss: loss.delay.cause):
        of_a_kind = _grouped(own, lambda loss: (loss.delay.kind, direction_of(loss)))[0]
        example = min(_grouped(of_a_kind, place_of)[0], key=lambda loss: (loss.is_estimate, loss.time_s))
        found[example.delay.cause] = CauseCost(_total(own), len({loss.satellite for loss in own}), example)
    return found


def place_of(loss: Loss) -> int:
    """The satellite whose resource it was, which may not be the one that lost out."""
    return loss.delay.node or loss.delay.peer or loss.satellite


def direction_of(loss: Loss) -> str | None:
    if loss.delay.peer is None:
        return None
    return direction(loss.delay.node, loss.delay.peer)


def direction(sender: int, receiver: int) -> str:
    return "crosslink" if sender and receiver else "down" if sender else "up"


def _grouped(losses: list[Loss], key: Callable[[Loss], object]) -> list[list[Loss]]:
    groups: defaultdict[object, list[Loss]] = defaultdict(list)
    for loss in losses:
        groups[key(loss)].append(loss)
    return sorted(groups.values(), key=_total, reverse=True)


def _total(losses: list[Loss]) -> float:
    return sum(loss.updates for loss in losses)
