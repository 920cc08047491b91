"""Losses that left no message to follow: nobody tried, since a contact was too slow or a satellite off."""

from bisect import bisect_left
from collections.abc import Iterator, Sequence
from itertools import chain
from typing import Any

import numpy as np
from numpy.typing import NDArray

from flightsw import SECOND_NS
from flightsw_ground.results.account.bookkeeper import Bookkeeper
from flightsw_ground.results.account.outcomes import SLOW_LINK
from flightsw_ground.results.account.records import Delay, Loss
from flightsw_ground.results.wording import duration

_NOTICEABLE_FRAME_NS = SECOND_NS
_PROHIBITIVE_FRAME_NS = 20 * SECOND_NS
"""Routers plan by a model's first frame, and allow about a minute for a few hops."""


def unasked(book: Bookkeeper, rows: Sequence[dict[str, Any]], now_ns: int) -> Iterator[Loss]:
    mission, windows = book.flight.mission, book.flight.sky.windows
    frame_ns = 8 * SECOND_NS * min(mission.model_bytes, mission.frame_bytes) / windows["forward_bps"]
    is_slow = (frame_ns > _NOTICEABLE_FRAME_NS) & (windows["start_ns"] < now_ns)
    is_slow &= (windows["a"] == 0) | mission.router.relays
    slow, frame_ns = windows[is_slow], frame_ns[is_slow]
    ends_s, numbers = [row["end_s"] for row in rows], [*(row["round"] for row in rows), book.round_number]

    def round_at(time_ns: int) -> int:
        return int(numbers[bisect_left(ends_s, time_ns / SECOND_NS)])

    has_rows = [False, *(len(book.flight.dataset.shards[name].train) > 0 for name in book.names[1:])]
    losses = [*_not_chosen(book, slow, frame_ns), *_chosen_in_safe_mode(book, now_ns)]
    trainers = {satellite for satellite, _ in book.trained}
    too_short = (slow["a"] == 0) & (slow["end_ns"] - slow["start_ns"] < 2 * frame_ns)
    for window, each_ns in zip(slow[too_short], frame_ns[too_short], strict=True):
        if not book.roles and window["b"] not in trainers:
            start_ns = int(window["start_ns"])
            losses.append(_too_slow(0, int(window["b"]), round_at(start_ns), start_ns, each_ns))
    if not book.roles and not book.uses_crosslinks:
        for satellite, start_ns, delay in _passes_while_off(book, now_ns):
            text = f"It had a pass {delay.note}."
            losses.append(Loss(satellite, round_at(start_ns), start_ns / SECOND_NS, delay, text))
    return (loss for loss in losses if has_rows[loss.satellite])


def _not_chosen(book: Bookkeeper, slow: NDArray[Any], frame_ns: NDArray[Any]) -> Iterator[Loss]:
    if not len(slow):
        return
    # Some routers look only at the contacts that are open as a round starts.
    looks_ahead = not book.flight.mission.router.relays or any(
        not book.links.open_window(0, cluster[0], roles.start_ns)
        for roles in book.roles
        for cluster in roles.clusters
    )
    for number, start_ns, deadline_ns, clusters in book.roles:
        chosen = np.zeros(len(book.names), bool)
        chosen[[0, *(node for cluster in clusters for node in cluster)]] = True
        open_ns = np.minimum(slow["end_ns"], deadline_ns) - np.maximum(slow["start_ns"], start_ns)
        is_unfit = (open_ns < 2 * frame_ns) | ((slow["a"] > 0) & (frame_ns > _PROHIBITIVE_FRAME_NS))
        is_unfit &= looks_ahead | (slow["start_ns"] <= start_ns)
        for at in np.flatnonzero((open_ns > 0) & is_unfit & (chosen[slow["a"]] != chosen[slow["b"]])):
            left_out, sender = sorted((int(slow["a"][at]), int(slow["b"][at])), key=lambda node: chosen[node])
            yield _too_slow(sender, left_out, number, start_ns, frame_ns[at])


def _chosen_in_safe_mode(book: Bookkeeper, now_ns: int) -> Iterator[Loss]:
    """Its orders arrive, and no handler takes them."""
    for number, _, deadline_ns, clusters in book.roles if book.impairments.by_node else ():
        end_ns = min(deadline_ns, now_ns)
        for node in chain.from_iterable(clusters):
            for safe in book.impairments.during(node, ("safe mode",), end_ns, end_ns):
                yield Loss(node, number, end_ns / SECOND_NS, safe.delay, "It was in safe mode.")


def _too_slow(sender: int, satellite: int, round_number: int, time_ns: int, frame_ns: float) -> Loss:
    text = f"It was not asked, since one frame takes {duration(frame_ns / SECOND_NS)} to reach it."
    delay = Delay(SLOW_LINK, "on a link too slow to use", sender, satellite)
    return Loss(satellite, round_number, time_ns / SECOND_NS, delay, text)


def _passes_while_off(book: Bookkeeper, now_ns: int) -> Iterator[tuple[int, int, Delay]]:
    for satellite in list(book.impairments.by_node):
        for off in book.impairments.during(satellite, ("radios", "lost", "safe mode"), 0, now_ns):
            for window in book.links.windows(0, satellite, off.start_ns, min(off.end_ns, now_ns)):
                if off.start_ns <= window.start_ns and window.end_ns <= off.end_ns:
                    yield satellite, window.start_ns, off.delay
