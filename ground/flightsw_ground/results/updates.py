"""Accounts for updates. Each one that was trained ends as aggregated, or as dropped with a reason."""

from collections import Counter
from collections.abc import Iterable

from flightsw.learning.events import UpdateTrained
from flightsw.learning.model import update_author

UNEXPLAINED = "discarded by the mode"


class UpdateFates:
    def __init__(self) -> None:
        self.trained = 0
        self.aggregated = 0
        self.contributors: set[int] = set()
        """The satellites that have had one aggregated."""
        self.open: dict[int, UpdateTrained] = {}
        """Those that have not been aggregated."""
        self._dropped: dict[int, str] = {}
        self._stranded: dict[int, str] = {}
        self._reasons: Counter[str | None] = Counter()
        """Of the open ones. It is kept up, since the summary is written after every round."""

    def train(self, trained: UpdateTrained) -> None:
        self.trained += 1
        self.open[trained.update] = trained
        self._reasons[self.reason(trained.update)] += 1

    def aggregate(self, updates: Iterable[int]) -> list[UpdateTrained]:
        """Those that were not aggregated before. One copy getting through is enough."""
        fresh = [self.open.pop(update) for update in updates if update in self.open]
        self.aggregated += len(fresh)
        self.contributors.update(update_author(each.update) for each in fresh)
        self._reasons.subtract(self.reason(each.update) for each in fresh)
        return fresh

    def drop(self, updates: Iterable[int], reason: str) -> None:
        self._give_reason(self._dropped, updates, reason)

    def strand(self, updates: Iterable[int], reason: str) -> None:
        """The reason to give if nothing more is heard of these updates."""
        self._give_reason(self._stranded, updates, reason)

    def reason(self, update: int) -> str | None:
        return self._dropped.get(update) or self._stranded.get(update)

    def dropped(self, *, in_flight: bool) -> dict[str, int]:
        """Reason to count. While the mission is in flight, so are the updates that have no reason yet."""
        counts: Counter[str] = Counter()
        for reason, count in self._reasons.items():
            counts[reason or ("mission ended" if in_flight else UNEXPLAINED)] += count
        return dict(sorted((+counts).items()))

    def _give_reason(self, reasons: dict[int, str], updates: Iterable[int], reason: str) -> None:
        for update in updates:
            if update in self.open:
                self._reasons[self.reason(update)] -= 1
                reasons[update] = reason
                self._reasons[self.reason(update)] += 1
