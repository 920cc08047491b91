"""What one end has learnt of its link: how long an answer takes, and how many tries a success needs.

A link that makes no progress in many times its usual tries is silent, and is paused. So a clean link that
fails is given up in a fraction of a second, and one that only loses most of its frames is not.

An answer arrives with the rest of the peer's burst, and so may be that much late. A link that has lost
nothing recently waits for that before it probes. One that loses frames cannot afford to.
"""

from dataclasses import dataclass

from flightsw.link.segments import BURST_MASK
from flightsw.units import NEVER_NS, SECOND_NS

_MOST_DOUBLINGS = 5
_FIRST_SILENCE_NS = 5 * SECOND_NS
LONGEST_SILENCE_NS = _FIRST_SILENCE_NS << _MOST_DOUBLINGS
_TRIES_ASSUMED = 25
"""For a link that is not known yet: what one answer takes where 80% of frames are lost each way."""
_PATIENCE = 8
"""A link that is alive seldom needs more than this many times its usual tries."""
_LEAST_TRIES = 16
_GRACE_BURSTS = 3
_CLEAN_ANSWERS = 64
"""So many in a row, and a link no longer counts as one that loses frames."""


@dataclass(slots=True)
class Pause:
    """Each pause in a row is twice the last."""

    first_ns: int
    until_ns: int = 0
    repeats: int = 0

    def begin(self, now_ns: int) -> None:
        self.until_ns = now_ns + (self.first_ns << min(self.repeats, _MOST_DOUBLINGS))
        self.repeats += 1

    def clear(self) -> None:
        self.until_ns = self.repeats = 0


class Health:
    def __init__(self) -> None:
        self.silent = Pause(_FIRST_SILENCE_NS)
        self.give_up_ns = NEVER_NS
        """Once the tries are used up, until when an answer is still awaited."""
        self._presumed_dead = False
        self._unanswered = 0
        self._tries = 0
        self._past_tries = _TRIES_ASSUMED
        self._successes = 1
        self._lateness_ns = 0
        self._last_answered = 0
        self._answers_to_clean = 0
        self._expected_ns: dict[int, int] = {}

    @property
    def is_doubtful(self) -> bool:
        """Whether the peer has been quiet for so long that only polls are worth their bytes."""
        return self._unanswered >= _LEAST_TRIES

    def note_burst(self, burst: int, tries: int, expected_ns: int, peer_burst_ns: int) -> int:
        """Returns when to try again. `expected_ns` is when the answer comes if the peer's radio is free."""
        self._expected_ns[burst] = expected_ns
        self._tries += tries
        self._unanswered += tries
        usual = self._past_tries / self._successes
        if self._tries >= max(usual * (1 if self._presumed_dead else _PATIENCE), _LEAST_TRIES):
            self.give_up_ns = expected_ns + _GRACE_BURSTS * peer_burst_ns
        is_clean = not self._answers_to_clean and self._unanswered == tries
        return expected_ns + max(self._lateness_ns, peer_burst_ns if is_clean else 0)

    def note_answer(self, burst: int, now_ns: int, *, progress: bool) -> None:
        self._presumed_dead, self._unanswered = False, 0
        is_in_turn = burst - self._last_answered & BURST_MASK <= 1
        self._answers_to_clean = max(self._answers_to_clean - 1, 0) if is_in_turn else _CLEAN_ANSWERS
        self._last_answered = burst
        self._lateness_ns = max(now_ns - self._expected_ns.get(burst, now_ns), self._lateness_ns // 2)
        if progress:
            self._successes += 1
            self.note_alive()

    def note_alive(self) -> None:
        self._past_tries += self._tries
        self._tries, self.give_up_ns, self._presumed_dead = 0, NEVER_NS, False
        self.silent.clear()

    def rest(self) -> None:
        """There is nothing to send, so no answer is awaited."""
        self.give_up_ns = NEVER_NS

    def falls_silent(self, now_ns: int) -> bool:
        """True if the link has just been given up for now."""
        if now_ns < self.give_up_ns:
            return False
        self._tries, self.give_up_ns, self._presumed_dead = 0, NEVER_NS, True
        self.silent.begin(now_ns)
        return True
