"""Why a mission failed, if it did: a fault that was neither injected nor mended, a deadlock, or no result."""

from collections.abc import Iterator

from flightsw.learning.events import RoundPutOff, TrainingCutShort
from flightsw_ground.results.account.costs import costs
from flightsw_ground.results.account.outcomes import FAULTED, RESOURCES
from flightsw_ground.results.observer import Observer
from flightsw_ground.results.remedies import Remedies
from flightsw_ground.results.wording import counted, mission_time, some, to_lift

_WANTS = {
    "link": "a link is too slow",
    "key": "links could not be keyed",
    "store": "messages overflowed",
    "time": "training takes too long",
    "battery": "there was too little charge",
    "heat": "heat throttled training",
}


def failure(observer: Observer, remedies: Remedies) -> str | None:
    stall, completed = observer.stall, observer.rounds.completed
    if unmended := list(_unmended(observer)):
        return "\n".join(unmended)
    if stall and stall.is_deadlock:
        return "\n".join([f"The protocol deadlocked at {mission_time(stall.since_s)}.", *stall.lines])
    if completed and observer.stop_reason == "no model landed":
        return (
            "No model reached the ground. The accuracy and the saved model are those of the last round "
            "scored on board, which no ground segment would have. Allow more time, or add a station."
        )
    if completed:
        return None
    return f"No round completed, because {_by_account(observer, remedies) or _by_events(observer)}"


def _unmended(observer: Observer) -> Iterator[str]:
    for fault in observer.uploads.with_mended(observer.failures):
        mended = set(fault.get("mended_on", ()))
        if names := [name for name in fault["nodes"] if name not in mended]:
            others = f" An upload mended it on {counted(len(mended), 'other')}." if mended else ""
            yield f"On {some(names, 1)}: {fault['message']}{others}"


def _by_account(observer: Observer, remedies: Remedies) -> str | None:
    book = observer.book
    stopped = [node for node in range(1, len(book.names)) if book.impairments.lasting(node, "safe mode")]
    if len(stopped) == len(book.names) - 1:
        return "every satellite was in safe mode, where the training mode does not run."
    if observer.refusals and not observer.updates.trained:
        reason, count = observer.refusals.most_common(1)[0]
        return f"{counted(count, 'message')} got refused as {reason}. Do the keys match?"
    was_never_keyed = observer.usage.totals["key_requests"] and not (observer.linked or observer.keyless)
    for cause, cost in costs(observer.losses).items():
        example = (
            f"{book.names[cost.example.satellite]}, round {cost.example.round_number}: {cost.example.text}"
        )
        if RESOURCES.get(cause) == "key" and was_never_keyed:
            return f"the key source never finished keying a link. {example}"
        if cause in RESOURCES:
            return f"{_WANTS[RESOURCES[cause]]}. {example}{to_lift(remedies.of(cost.example))}"
        if cause == FAULTED:
            return f"{'of faults' if observer.linked else 'no model crossed a link, for faults'}. {example}"
    return None


def _by_events(observer: Observer) -> str:
    if observer.event_counts[TrainingCutShort] and not observer.updates.trained:
        return "each training was asked for after its deadline. A deadline is a mission time, in nanoseconds."
    if observer.event_counts[RoundPutOff] and not observer.book.trained:
        return (
            "too few satellites were ever in reach at once for a secure sum. Lower "
            'privacy.sum_min_satellites, or reach more with routing.protocol = "contact-graph" or a longer '
            "training.deadline_s."
        )
    if observer.stall:
        return "\n".join(
            [f"the protocol stalled at {mission_time(observer.stall.since_s)}.", *observer.stall.lines]
        )
    if dropped := observer.updates.dropped(in_flight=False):
        reasons = ", ".join(f"{reason} ({count})" for reason, count in dropped.items())
        return f"every update was dropped: {reasons}."
    if observer.linked and (unread := observer.usage.totals["messages_unread"]):
        return f"{counted(unread, 'message')} arrived and no handler was ready in time."
    if not observer.linked:
        return "no model crossed a link. `flightsw contacts` shows who can talk."
    return "no satellite finished training. Allow more time or faster links."
