"""Remembers which sequence numbers have been seen, so that a repeat is refused and a latecomer is not."""

import msgspec

_GAP_LIMIT = 1024


class ReplayWindow(msgspec.Struct, array_like=True):
    """Everything up to `highest` has been seen, but for the `gaps`. Only the newest gaps stay open."""

    highest: int = 0
    gaps: list[int] = msgspec.field(default_factory=list)
    closed: int = 0
    """The newest gap that was given up: at or below it, we cannot tell a repeat from a latecomer."""

    def is_new(self, number: int) -> bool:
        return number > self.highest or number in self.gaps

    def add(self, number: int) -> None:
        if number <= self.highest:
            self.gaps.remove(number)
            return
        self.gaps += range(max(self.highest + 1, number - _GAP_LIMIT - 1), number)
        self.highest = number
        if len(self.gaps) > _GAP_LIMIT:
            self.closed = self.gaps[-_GAP_LIMIT - 1]
            del self.gaps[:-_GAP_LIMIT]
