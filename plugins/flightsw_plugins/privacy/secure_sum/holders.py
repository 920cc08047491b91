"""The ground picks a sum's holders by the contact plan: satellites that it can reach once the updates are in.

So a satellite whose pass is over by then need not be heard from again.
"""

from collections.abc import Collection

from flightsw import GROUND, NEVER_NS, Ground
from flightsw_plugins.privacy.secure_sum.roster import MOST_HOLDERS, Terms

_SLACK_SHARE = 5
"""A usual round leaves a fifth as long after its deadline as before it."""


def choose_holders(
    ground: Ground, members: Collection[int], silent: Collection[int], deadline_ns: int, least: int
) -> tuple[int, ...]:
    """All who will be in reach, up to a limit; and if those are too few, the next to have a pass."""
    now_ns, closing_ns = ground.now_ns, deadline_ns
    if deadline_ns >= ground.mission.duration_ns:
        first_passes_ns = _next_passes_ns(ground, now_ns)
        closing_ns = max((first_passes_ns.get(each, now_ns) for each in members), default=now_ns)
    passes_ns = _next_passes_ns(ground, closing_ns)
    if ground.mission.router.relays:
        in_reach = set(members)
    else:
        soon_ns = closing_ns + (closing_ns - now_ns) // _SLACK_SHARE
        in_reach = {each for each, pass_ns in passes_ns.items() if pass_ns <= soon_ns}
    in_reach.difference_update(silent)
    ranked = sorted(
        range(1, len(ground.plan.names)),
        key=lambda each: (each not in in_reach, each in silent, passes_ns.get(each, NEVER_NS)),
    )
    return tuple(ranked[: max(min(len(in_reach), MOST_HOLDERS), least)])


def patience_ns(ground: Ground, terms: Terms, begun_ns: int) -> int:
    """Until when to wait for them: as long as for the updates, once twice enough have had a pass."""
    passes_ns = _next_passes_ns(ground, ground.now_ns)
    enough_ns = sorted(passes_ns[each] for each in terms.holders if each in passes_ns)[: 2 * terms.threshold]
    return min(max(enough_ns, default=ground.now_ns) + terms.deadline_ns - begun_ns, NEVER_NS)


def _next_passes_ns(ground: Ground, after_ns: int) -> dict[int, int]:
    """When each satellite that has a pass left is next in one."""
    contacts = reversed(ground.plan.contacts(GROUND, after_ns))
    return {ground.plan.index[each.peer]: max(each.start_ns, after_ns) for each in contacts}
