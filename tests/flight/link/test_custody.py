import random
from statistics import mean

import pytest

from flightsw import SECOND_NS
from link_simulation import LIGHT_NS, Ring


def assert_all_arrived(ring):
    sent = {message.sequence: message.body for message in ring.sent}
    assert (
        len(sent) - len({message.sequence for _, message in ring.arrivals}) == ring.counts["messages_dropped"]
    )
    assert all(message.body == sent[message.sequence] for _, message in ring.arrivals)
    assert not any(relay.stored() for relay in ring.relays.values())


@pytest.mark.parametrize("seed", range(60))
def test_every_message_arrives_through_loss_outages_resets_and_full_queues(seed):
    rng, size = random.Random(seed), 7
    outages = []
    for _ in range(rng.randrange(6)):
        a, start_s = rng.randint(1, size), rng.uniform(0, 10)
        ends, end_s = (a, a % size + 1), start_s + 10 ** rng.uniform(0, 2.5)
        outages += [(*way, start_s, end_s) for way in rng.sample([ends, ends[::-1]], rng.randint(1, 2))]
    loss, rate_bps = [0, 0.2, 0.5, 0.8, 0.9][seed % 5], rng.choice([9600, 1e6])
    ring = Ring(size, loss, seed, rate_bps, outages, queue_messages=rng.choice([3, 1024]), hop_limit=1000)
    for _ in range(10):
        ring.send(*rng.sample(range(1, size + 1), 2), rng.choice([10, 700]), rng.uniform(0, 10))
    for _ in range(rng.randrange(8)):
        ring.reset(rng.randint(1, size), 10 ** rng.uniform(-1, 2))
    assert_all_arrived(ring.run())
    assert ring.most_copies <= size - 1
    assert ring.deepest_outbox <= ring.mission.settings.routing.queue_messages


@pytest.mark.slow
@pytest.mark.parametrize("loss", [0.2, 0.5, 0.8, 0.9])
@pytest.mark.parametrize(("rate_bps", "size_bytes"), [(1e6, 100), (1e6, 3000), (1200, 100), (1200, 700)])
def test_bytes_on_air_grow_no_faster_than_the_tries_that_loss_needs(loss, rate_bps, size_bytes):
    def bytes_on_air(loss):
        ring = Ring(6, loss, rate_bps=rate_bps)
        for number in range(12):
            ring.send(1, 2 + number % 5, size_bytes, at_s=number)
        assert_all_arrived(ring.run())
        return ring.bytes_on_air

    assert bytes_on_air(loss) <= 2 / (1 - loss) ** 2 * bytes_on_air(0)


def test_a_lost_frame_costs_about_a_round_trip():
    ring = Ring(2, loss=0.2, rate_bps=1e7)
    for number in range(300):
        ring.send(1, 2, 100, at_s=number)
    delays_ns = [at_ns - (message.sequence - 1) * SECOND_NS for at_ns, message in ring.run().arrivals]
    # One frame in five is lost, so there is a quarter of a loss for each message.
    assert mean(delays_ns) == pytest.approx(LIGHT_NS + 0.25 * 2 * LIGHT_NS, rel=0.12)


def test_a_clean_link_sends_nothing_twice_in_either_direction_at_once():
    ring = Ring(2, rate_bps=256_000)
    ring.send(1, 2, 100_000)
    ring.send(2, 1, 100_000)
    assert_all_arrived(ring.run())
    assert ring.bytes_on_air < 1.2 * 200_000
    assert ring.arrivals[-1][0] < 1.25 * 8 * 100_000 / 256_000 * SECOND_NS


def test_a_copy_ends_at_the_first_relay_that_took_the_original():
    # 2 passes the message on and cannot tell 1 so. Then 1 sends a copy by way of 6, and both ways lead to 3.
    ring = Ring(6, outages=[(2, 1, 0, 10**6)], shortcuts=[(3, 6)])
    ring.relays[6].next_hop = lambda parcel: "s3"
    ring.send(1, 4, 100)
    assert_all_arrived(ring.run())
    assert (ring.taken[6, 1], ring.taken[3, 1], len(ring.arrivals)) == (1, 1, 1)


def test_a_message_may_come_back_through_its_relays_to_go_round_the_other_way():
    ring = Ring(8, outages=[(3, 4, 0, 10**6)])
    ring.send(1, 4, 100)
    assert_all_arrived(ring.run())
    assert [len(message.trail) for _, message in ring.arrivals] == [2 + 7]


def test_a_full_relay_leaves_messages_with_their_senders():
    ring = Ring(8, rate_bps=9600, queue_messages=2)
    for source in (1, 2, 3):
        ring.send(source, 4, 600)
        ring.send(source, 4, 600)
    assert_all_arrived(ring.run())
    assert (len(ring.arrivals), ring.deepest_outbox) == (6, 2)
    assert ring.counts["overflow"]
    assert set(ring.taken.values()) == {1}


def test_a_link_that_is_out_for_a_day_costs_little():
    ring = Ring(2, outages=[(1, 2, 0, 86_400)])
    ring.send(1, 2, 200)
    assert_all_arrived(ring.run())
    assert ring.bytes_on_air < 500_000
    assert ring.arrivals[0][0] < (86_400 + 200) * SECOND_NS


def test_a_peer_that_is_away_for_some_seconds_is_mostly_polled():
    ring = Ring(2, rate_bps=1e7, outages=[(1, 2, 0, 3)])
    ring.send(1, 2, 170)
    assert_all_arrived(ring.run())
    assert ring.bytes_on_air < 18 * 256 + 150 * 32


def test_a_clean_link_does_not_probe_while_its_answer_comes_with_a_long_reply():
    def bytes_on_air(reply_after_s):
        ring = Ring(2)
        ring.send(1, 2, 10)
        # The reply begins just before the question arrives, so the acknowledgement waits behind it.
        ring.send(2, 1, 10_000, at_s=reply_after_s)
        assert_all_arrived(ring.run())
        return ring.bytes_on_air

    assert bytes_on_air(0.0099) == bytes_on_air(1)


@pytest.mark.parametrize("rate_bps", [1e6, 256_000, 9600])
@pytest.mark.parametrize("in_pieces", [False, True])
def test_a_way_round_may_take_longer_than_the_pause(rate_bps, in_pieces):
    ring = Ring(10, rate_bps=rate_bps, outages=[(1, 2, 0, 10**6)], frame_bytes=4096)
    if in_pieces:
        ring.send_in_pieces(1, 2, 300_000)
    else:
        ring.send(1, 2, 100_000)
    ring.run(checked=False)
    assert [len(message.trail) for _, message in ring.arrivals] == [9] * len(ring.sent)


def both_links_out(index, first_until_s, second_until_s):
    return [(index - 1, index, 0, first_until_s), (index + 1, index, 0, second_until_s)]


@pytest.mark.parametrize("size_bytes", [100, 100_000])
def test_a_message_waits_beside_a_satellite_that_two_neighbours_found_silent(size_bytes):
    ring = Ring(10, outages=both_links_out(2, 60, 60), frame_bytes=4096)
    ring.send(1, 2, size_bytes)
    assert_all_arrived(ring.run())
    assert [len(message.trail) for _, message in ring.arrivals] == [9]


def test_it_goes_back_in_the_end_since_the_links_may_have_failed_and_not_the_satellite():
    ring = Ring(10, outages=both_links_out(2, 10, 10**6))
    ring.send(1, 2, 100)
    assert_all_arrived(ring.run())
    [(at_ns, message)] = ring.arrivals
    assert len(message.trail) == 8 + 8 + 1 and at_ns < 180 * SECOND_NS
