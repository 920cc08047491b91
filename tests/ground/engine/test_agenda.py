import random

import pytest

from flightsw import NEVER_NS
from flightsw_ground.engine.agenda import HORIZON_NS, Agenda
from flightsw_ground.engine.node_slot import NodeSlot


@pytest.mark.parametrize("seed", range(20))
def test_turns_come_in_the_order_of_a_sorted_list(seed):
    rng, tick_ns = random.Random(seed), HORIZON_NS // 4
    slots = [NodeSlot(index, None, None, None) for index in range(5)]
    agenda, duration_ns = Agenda(slots, 200 * tick_ns), 200 * tick_ns
    posted, wakes_ns, turns = [], dict.fromkeys(range(5), 0), 0
    for slot in slots:
        agenda.wake(slot, 0)
    while (turn := min([each[:2] for each in posted] + [(at, i) for i, at in wakes_ns.items()]))[
        0
    ] <= duration_ns:
        now_ns, index = turn
        assert agenda.next_ns == now_ns
        assert agenda.take(now_ns) == (slots[index], [each[2] for each in posted if each[:2] == turn])
        posted, turns = [each for each in posted if each[:2] != turn], turns + 1
        if rng.random() < 0.7:
            posted.append((now_ns + rng.randint(1, 8) * tick_ns, rng.randrange(5), turns))
            agenda.post(slots[posted[-1][1]], posted[-1][0], turns)
        for woken in (index, rng.randrange(5)):
            wakes_ns[woken] = now_ns + rng.randint(1, 12) * tick_ns
            agenda.wake(slots[woken], wakes_ns[woken])
    assert turns > 100
    assert agenda.next_ns == NEVER_NS
