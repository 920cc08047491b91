"""Routers on contact plans written by hand, and the journey search against trying every journey."""

from itertools import combinations, permutations
from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import given, settings, strategies as st

from flightsw import GROUND, NEVER_NS, SECOND_NS, Cluster, ContactPlan, Parcel
from flightsw.plan import WINDOW
from flightsw_plugins.routing.contact_graph import ContactGraph
from flightsw_plugins.routing.direct import Direct
from flightsw_plugins.routing.journeys import Search
from flightsw_plugins.routing.primary_secondary import PrimarySecondary

NAMES = (GROUND, "A", "B", "C", "D", "E")
END_NS = 1000 * SECOND_NS


def plan_of(*contacts):
    """Each contact is two ends, a start and an end in seconds. It carries 100 bytes a second."""
    rows = [
        (*sorted(map(NAMES.index, (a, b))), start_s * SECOND_NS, end_s * SECOND_NS, 800, 800, 1000)
        for a, b, start_s, end_s in contacts
    ]
    return ContactPlan(NAMES[1:], np.array(rows, WINDOW))


def node(name, *contacts):
    mission = SimpleNamespace(duration_ns=END_NS, frame_bytes=100, model_bytes=100)
    return SimpleNamespace(name=name, plan=plan_of(*contacts), now_ns=0, mission=mission, memory={})


def parcel(destination, size_bytes=100, avoid=(), number=None, expires_ns=NEVER_NS):
    links = frozenset(link for a, b in avoid for link in ((a, b), (b, a)))
    return Parcel("A", destination, size_bytes, 0, expires_ns, links, number and (1, 0, number))


def every_journey(plan, visited, at_ns, hops_left):
    yield visited[-1], at_ns, len(visited) - 1
    if hops_left and GROUND not in visited[1:]:
        for contact in plan.contacts(visited[-1]):
            arrival_ns = max(at_ns, contact.start_ns) + contact.delay_ns(100)
            if contact.peer not in visited and arrival_ns < contact.end_ns:
                yield from every_journey(plan, (*visited, contact.peer), arrival_ns, hops_left - 1)


@st.composite
def plans(draw):
    """No two contacts of one pair overlap."""
    pairs = st.sampled_from([(a, b) for a in NAMES for b in NAMES if a < b])
    slots = draw(st.lists(st.tuples(pairs, st.integers(0, 4)), min_size=5, max_size=25, unique=True))
    return plan_of(
        *[(a, b, 100 * slot, 100 * slot + draw(st.sampled_from([1, 2, 4, 100]))) for (a, b), slot in slots]
    )


@settings(max_examples=100)
@given(plans(), st.integers(1, 5))
def test_the_search_finds_the_earliest_journey_with_fewest_hops(plan, max_hops):
    journeys = list(every_journey(plan, ("A",), 0, max_hops))
    for name in NAMES:
        found = Search(plan, 100, max_hops).earliest("A", name, 0, END_NS)
        best = min([(time_ns, hops) for end, time_ns, hops in journeys if end == name], default=None)
        assert (found and (found.time_ns, found.hops)) == best


@given(plans())
def test_after_the_last_departure_no_journey_is_left(plan):
    search = Search(plan, 100, 5)
    last_ns = search.last_departure_ns("A", GROUND, 0, END_NS)
    if last_ns is not None:
        assert search.earliest("A", GROUND, last_ns - 10, END_NS)
    assert search.earliest("A", GROUND, (last_ns or -10) + 10, END_NS) is None


def test_contact_graph_goes_by_a_satellite_whose_pass_comes_first():
    contacts = ("A", GROUND, 500, 600), ("A", "B", 50, 60), ("B", GROUND, 200, 300)
    assert ContactGraph().next_hop(node("A", *contacts), parcel(GROUND)) == "B"
    assert ContactGraph(max_hops=1).next_hop(node("A", *contacts), parcel(GROUND)) == GROUND
    assert ContactGraph().next_hop(node("A", *contacts), parcel(GROUND, expires_ns=100 * SECOND_NS)) is None


def test_contact_graph_breaks_a_tie_by_hops():
    contacts = ("A", "B", 0, 9), ("B", "D", 0, 9), ("A", "D", 50, 60), ("D", GROUND, 200, 300)
    assert ContactGraph().next_hop(node("A", *contacts), parcel(GROUND)) == "D"


def test_volume_is_used_up_as_it_is_booked_and_asking_again_books_nothing():
    """B's pass, a hop away, has room for two messages."""
    here = node("A", ("A", "B", 10, 90), ("B", GROUND, 100, 103), ("A", GROUND, 500, 600))
    numbers = (1, 1, None, None, 1, 2, 3, 2, 4)
    hops = [ContactGraph().next_hop(here, parcel(GROUND, number=number)) for number in numbers]
    assert hops == ["B"] * 6 + [GROUND, "B", GROUND]


def test_two_relays_with_busy_ground_links_do_not_pass_a_message_back_and_forth():
    contacts = ("A", GROUND, 0, 900), ("B", GROUND, 0, 900), ("A", "B", 0, 900)
    nodes = {name: node(name, *contacts) for name in "AB"}
    for number in range(1, 40):
        at, message = "AB"[number % 2], parcel(GROUND, number=number)
        while at != GROUND and message.hops < 10:
            at, message = ContactGraph().next_hop(nodes[at], message), message._replace(hops=message.hops + 1)
        assert message.hops <= 2


def test_a_message_too_large_for_any_contact_still_starts():
    here = node("A", ("A", GROUND, 10, 20), ("A", GROUND, 30, 40))
    assert ContactGraph().next_hop(here, parcel(GROUND, size_bytes=1500)) == GROUND


@pytest.mark.parametrize("router", [ContactGraph(), PrimarySecondary()], ids=lambda router: router.name)
def test_links_to_avoid_are_avoided_near_and_far_and_the_ground_relays_nothing(router):
    links = [("A", "B"), ("B", "E"), ("A", "C"), ("C", "D"), ("D", "E"), ("A", GROUND), ("E", GROUND)]
    here = node("A", *[(*link, 0, 100) for link in links])
    assert router.next_hop(here, parcel("E")) == "B"
    assert router.next_hop(here, parcel("E", avoid=[("A", "B")])) == "C"
    assert router.next_hop(here, parcel("E", avoid=[("B", "E")])) == "C"
    assert router.next_hop(here, parcel("E", avoid=[("B", "E"), ("C", "D")])) is None


def first_shortest_path(plan, start, goal, avoid):
    """By trying every path over the links that can carry 100 bytes now, in the order of the plan."""
    paths = [(start,)]
    for path in paths:
        if path[-1] == goal:
            return path
        for peer, contact in plan.open(path[-1], 0).items():
            is_usable = contact.delay_ns(100) < contact.end_ns and (path[-1], peer) not in avoid
            if is_usable and peer not in path and path[-1] != GROUND:
                paths.append((*path, peer))
    return None


@pytest.mark.parametrize("seed", range(20))
def test_primary_secondary_takes_the_first_of_the_shortest_paths(seed):
    """Some links last long enough in one direction only, and some are to be avoided."""
    rng, names = np.random.default_rng(seed), (GROUND, *"ABCDEFGHIJKLMN")
    pairs = rng.permutation(list(combinations(range(len(names)), 2)))[:22]
    rows = [(a, b, 0, END_NS, *rng.choice([0.1, 800], 2, p=[0.1, 0.9]), 1000) for a, b in pairs]
    here, to_avoid = node(GROUND), [(names[a], names[b]) for a, b in pairs[:2]]
    here.plan = ContactPlan(names[1:], np.array(rows, WINDOW))
    for source, destination in permutations(names, 2):
        here.name, message = source, parcel(destination, avoid=to_avoid)
        ends = (destination, GROUND) if here.name == GROUND else (here.name, destination)
        path = first_shortest_path(here.plan, *ends, message.avoid)
        expected = path[-2 if here.name == GROUND else 1] if path and len(path) <= 6 else None
        assert PrimarySecondary(max_hops=2).next_hop(here, message) == expected


def test_direct_waits_for_the_satellites_own_pass():
    here = node("A", ("A", GROUND, 50, 90), ("A", "B", 0, 90), ("B", GROUND, 0, 90))
    assert Direct().next_hop(here, parcel(GROUND)) is None
    here.now_ns = 50 * SECOND_NS
    assert Direct().next_hop(here, parcel(GROUND)) == GROUND
    assert Direct().next_hop(here, parcel(GROUND, avoid=[("A", GROUND)])) is None


CHAIN = (
    (GROUND, "A", 0, 100),
    ("A", "B", 0, 100),
    ("B", "C", 0, 100),
    ("B", "D", 200, 300),
    (GROUND, "E", 400, 500),
)


@pytest.mark.parametrize(
    ("router", "deadline_s", "clusters"),
    [
        (PrimarySecondary(), 900, [Cluster("A", ("B", "C"))]),
        (PrimarySecondary(max_hops=1), 900, [Cluster("A", ("B",))]),
        (PrimarySecondary(max_latency_s=0.5), 900, [Cluster("A")]),
        (Direct(), 300, [Cluster("A")]),
        (Direct(), 900, [Cluster("A"), Cluster("E")]),
        (ContactGraph(), 300, [Cluster("A", ("B", "C"))]),
        (ContactGraph(), 900, [Cluster("A", ("B", "C")), Cluster("E")]),
    ],
)
def test_who_takes_part(router, deadline_s, clusters):
    """D can get the model, but never answer."""
    assert router.clusters(node(GROUND, *CHAIN), deadline_s * SECOND_NS) == clusters


def test_a_satellite_that_the_model_reaches_later_leads_its_own_cluster():
    clusters = ContactGraph().clusters(node(GROUND, *CHAIN, ("D", "E", 350, 360)), END_NS)
    assert clusters == [Cluster("A", ("B", "C")), Cluster("D"), Cluster("E")]
