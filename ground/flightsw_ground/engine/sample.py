"""The satellites of a pooled mission that have processes of their own, and so test the budgets."""

from collections import defaultdict

import numpy as np

from flightsw import Mission, stream

_DRAWN = 2


def sampled_satellites(mission: Mission) -> list[str]:
    """In each group the one with most rows and the one with most time in contact; and some by the seed.

    Rows are what a satellite holds and trains on. Time in contact is its chance to lead, merge and relay.
    """
    plan, rows = mission.plan, mission.samples
    lengths_ns = plan.windows["end_ns"] - plan.windows["start_ns"]
    totals_ns = sum(np.bincount(plan.windows[end], lengths_ns, len(plan.names)) for end in "ab")
    contact_ns = dict(zip(plan.names, np.asarray(totals_ns).tolist(), strict=True))
    groups = defaultdict(list)
    for name, place in plan.places.items():
        groups[place.group].append(name)
    chosen = set()
    for names in groups.values():
        chosen.add(max(names, key=lambda name: (rows.get(name, 0), contact_ns[name])))
        chosen.add(max(names, key=lambda name: (contact_ns[name], rows.get(name, 0))))
    others = [name for name in plan.satellites if name not in chosen]
    drawn = stream(mission.seed, "pooled sample").permutation(len(others))[:_DRAWN]
    return sorted(chosen | {others[at] for at in drawn})
