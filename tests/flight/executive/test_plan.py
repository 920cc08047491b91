import numpy as np
from hypothesis import given, strategies as st

from flightsw import NEVER_NS, ContactPlan
from flightsw.plan import WINDOW

NAMES = ("ground", "A", "B", "C")
PAIRS = [(a, b) for b in range(4) for a in range(b)]
edges = st.lists(st.integers(0, 50), unique=True, max_size=6).map(sorted)


@given(st.tuples(*[edges] * len(PAIRS)), st.lists(st.tuples(st.integers(0, 3), st.integers(0, 55))))
def test_the_plan_agrees_with_a_search_of_every_window(times, questions):
    rows = [
        (a, b, start, end, 1.0, 2.0, 3)
        for (a, b), each in zip(PAIRS, times, strict=True)
        for start, end in zip(each[::2], each[1::2], strict=False)
    ]
    plan = ContactPlan(NAMES[1:], np.array(rows, WINDOW))
    for node, now in questions:
        own = [
            (NAMES[a + b - node], start, end, 1 + (node == b))
            for a, b, start, end, *_ in rows
            if node in (a, b)
        ]
        name = NAMES[node]
        assert sorted(each[:4] for each in plan.open(name, now).values()) == sorted(
            each for each in own if each[1] <= now < each[2]
        )
        assert sorted(each[:4] for each in plan.contacts(name, now)) == sorted(
            each for each in own if now < each[2]
        )
        for peer in NAMES:
            to_come = [each for each in own if each[0] == peer and now < each[2]]
            found = plan.next_contact(name, peer, now)
            assert (found and found[:4]) == min(to_come, default=None)
        later = [time for each in own for time in each[1:3] if time > now]
        assert plan.next_change_ns(name, now) == min(later, default=NEVER_NS)
