import random
import tracemalloc

import pytest
from hypothesis import given, strategies as st

from flightsw import SECOND_NS
from flightsw.link.assemblies import Assemblies
from flightsw.link.message import Delivery, PackedMessage
from flightsw.link.pieces import (
    MESSAGE_LIMIT_BYTES,
    PIECE_BYTES,
    cut,
    join,
    padded,
    piece_bytes,
    piece_count,
    unpadded,
)
from flightsw.link.queues import Queue
from flightsw.link.segments import TRANSFER_LIMIT_BYTES
from link_simulation import LIGHT_NS, Ring


def joined(ring):
    pieces = sorted({piece.sequence: piece for _, piece in ring.arrivals}.items())
    return join(pieces[0][1], [piece.body for _, piece in pieces])


@given(st.integers(0, 300_000), st.integers(0, 1_000_000))
def test_pieces_have_the_padded_size_on_the_air_and_join_to_the_message(size, padding):
    whole = PackedMessage(1, 2, 7, Delivery.SEALED, 0, None, random.Random(size).randbytes(size), [])
    pieces = cut(whole, [], padding)
    on_air = [padded(each.piece, bytes(each.body)) for each in pieces]
    assert 0 < sum(map(len, on_air)) - size - padding <= 8
    assert max(map(len, on_air)) <= PIECE_BYTES
    assert {each.whole_id for each in pieces} == {whole.id}
    assert join(pieces[0], map(unpadded, (each.piece for each in pieces), on_air)) == whole


def test_a_piece_of_the_largest_message_fits_in_a_transfer():
    assert piece_bytes(MESSAGE_LIMIT_BYTES) <= TRANSFER_LIMIT_BYTES // 2


@pytest.mark.parametrize(("rate_bps", "frame_bytes"), [(1e5, 1024), (1e7, 1024), (2e8, 1024), (2e8, 16384)])
def test_a_large_message_keeps_the_radio_busy(rate_bps, frame_bytes):
    size_bytes = 1 << 20 if rate_bps < 1e6 else 8 << 20 if frame_bytes == 1024 else 4 << 20
    ring = Ring(2, rate_bps=rate_bps, frame_bytes=frame_bytes)
    whole = ring.send_in_pieces(1, 2, size_bytes)
    assert joined(ring.run(checked=False)).body == whole.body
    last_round_trip_s = 3 * LIGHT_NS / SECOND_NS
    assert ring.arrivals[-1][0] / SECOND_NS - last_round_trip_s <= 1.06 * 8 * size_bytes / rate_bps


def test_resets_at_either_end_cost_only_the_pieces_in_transfer():
    size_bytes, ring = 32 * PIECE_BYTES, Ring(2, frame_bytes=1024)
    whole = ring.send_in_pieces(1, 2, size_bytes)
    ring.reset(1, at_s=7)
    ring.reset(2, at_s=14)
    assert joined(ring.run(checked=False)).body == whole.body
    assert 1.03 * size_bytes < ring.bytes_on_air < 1.05 * size_bytes + 2 * 3 * PIECE_BYTES
    assert not any(key.startswith(("out/", "body/", "void/", "blob/")) for key in ring.relays[1].records)


def test_a_relay_passes_the_first_pieces_on_before_it_has_the_last():
    size_bytes, ring = 16 * PIECE_BYTES, Ring(6, loss=0.05, frame_bytes=1024)
    whole = ring.send_in_pieces(1, 3, size_bytes)
    assert joined(ring.run(checked=False)).body == whole.body
    assert ring.arrivals[-1][0] / SECOND_NS < 1.5 * 8 * size_bytes / ring.rate_bps


def test_a_relay_keeps_none_of_the_padding_in_memory():
    ring = Ring(6, frame_bytes=16384)
    ring.relays[2].next_hop = lambda parcel: None
    ring.send_in_pieces(1, 3, 1000, padding_bytes=8 << 20)
    tracemalloc.start()
    try:
        ring.run(checked=False, until_ns=100 * SECOND_NS)
        held_bytes, _ = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert len(ring.relays[2].custody) == len(ring.sent) > 30
    assert held_bytes < 1 << 20


@pytest.mark.parametrize(
    ("size_bytes", "rate_bps", "count"),
    [
        (PIECE_BYTES, 1e9, 1),
        (200_000, 1e9, 4),
        (4_000_000, 2e6, 8),
        (4_000_000, 256e3, 62),
        (45 << 20, 1e9, 45),
    ],
)
def test_pieces_are_larger_where_links_are_fast(size_bytes, rate_bps, count):
    assert piece_count(size_bytes, Ring(2, rate_bps=rate_bps).plan) == count


@pytest.mark.parametrize(
    ("rate_bps", "loss", "slowdown"), [(2e6, 0.3, 1.08), (2e7, 0.05, 1.08), (2e8, 0.01, 1.3)]
)
def test_long_bursts_cost_little_more_than_the_frames_that_are_lost(rate_bps, loss, slowdown):
    size_bytes, ring = 8 << 20, Ring(2, loss, rate_bps=rate_bps, frame_bytes=1024)
    whole = ring.send_in_pieces(1, 2, size_bytes)
    assert joined(ring.run(checked=False)).body == whole.body
    assert ring.bytes_on_air * (1 - loss) < 1.05 * size_bytes
    assert ring.arrivals[-1][0] / SECOND_NS * (1 - loss) < slowdown * 8 * size_bytes / rate_bps


@pytest.mark.parametrize("resets", [0, 1])
def test_a_message_that_finds_no_room_is_polled_for_and_sent_only_once_more(resets):
    size_bytes, ring = 2 * PIECE_BYTES - 100, Ring(2, frame_bytes=1024)
    whole = ring.send_in_pieces(1, 2, size_bytes)
    if resets:
        ring.reset(2, at_s=500)
    ring.relays[2].inbox_overflow = lambda message: "store full" if ring.now_ns < 1000 * SECOND_NS else None
    assert joined(ring.run(checked=False)).body == whole.body
    assert 1000 < ring.arrivals[0][0] / SECOND_NS < 1200
    assert ring.bytes_on_air == pytest.approx((2 + resets) * 1.04 * size_bytes, rel=0.02)


def corrupt(relay, prefix, position):
    key = relay.core.store.numbered(prefix)[position]
    relay.records[key] = b"?" + relay.records[key][1:]
    relay.boot()


def reassembling(relay):
    queue = Queue(relay.core, "in/")
    assemblies = Assemblies(relay.core, queue, lambda _: 0)
    for key, piece in queue.restore():
        assemblies.note(piece, key)
    return assemblies


def room_bytes(relay):
    return relay.core.store.size_bytes + relay.core.store.promised_bytes


@pytest.mark.parametrize("holder", [1, 2])
def test_a_piece_that_is_corrupted_on_the_way_frees_the_room_of_the_rest(holder):
    ring = Ring(6, frame_bytes=1024, outages=[(holder, holder + 1, 5, 10), (1, 6, 0, 10**6)])
    for at in (1, 2):
        ring.relays[at].next_hop = lambda parcel, at=at: f"s{at + 1}"
    ring.send_in_pieces(1, 3, 16 * PIECE_BYTES)
    ring.run(checked=False, until_ns=9 * SECOND_NS)
    assert room_bytes(ring.relays[holder]) > 6 * PIECE_BYTES
    corrupt(ring.relays[holder], "out/", -1)
    assert room_bytes(ring.relays[holder]) < 2000
    ring.reset(holder, at_s=10)
    assemblies, rooms_bytes = reassembling(ring.relays[3]), []
    for piece in {each.sequence: each for _, each in ring.run(checked=False).arrivals}.values():
        assert assemblies.add(piece) is None
        rooms_bytes.append((piece.is_void, room_bytes(ring.relays[3])))
    first_void = [is_void for is_void, _ in rooms_bytes].index(True)
    assert rooms_bytes[first_void - 1][1] > 15 * PIECE_BYTES
    assert all(size_bytes < 2000 for _, size_bytes in rooms_bytes[first_void:])
    [lost], _ = assemblies.expire()
    assert lost.is_void
    assert not ring.relays[3].core.store.numbered("in/")


def test_a_piece_that_is_corrupted_at_its_destination_frees_the_room_of_the_rest():
    relay = Ring(2).relays[2]
    pieces = cut(
        PackedMessage(1, 2, 1, Delivery.SEALED, 0, None, random.randbytes(4 * PIECE_BYTES - 9), []), [], 0
    )
    assemblies = reassembling(relay)
    for piece in pieces[:2]:
        assemblies.add(piece)
    relay.records.update(relay.core.store.take_writes())
    corrupt(relay, "in/", 0)
    assemblies = reassembling(relay)
    for piece in pieces[2:]:
        assert not assemblies.expire()[0]
        assert assemblies.add(piece) is None
        assert room_bytes(relay) < 1000
    assert len(assemblies.expire()[0]) == 1
    assert not assemblies
