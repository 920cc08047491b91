import random
from binascii import crc_hqx

import pytest
from hypothesis import given, strategies as st

from flightsw import Refused
from flightsw.link.frames import SYNC_MARKER, FrameRun, decode_runs, encode_run, split_run
from flightsw.link.packets import Apid, decode_packet, encode_packet, packet_header
from flightsw.link.segments import Segments

FRAME_BYTES = 256
packets = st.binary(min_size=1, max_size=200)
garbage = st.lists(st.binary(max_size=20) | st.just(SYNC_MARKER), max_size=6).map(b"".join)


def encode_frame(spacecraft, count, packet):
    return encode_run(spacecraft, count, b"", packet)


def decoded(burst):
    return list(decode_runs(burst, FRAME_BYTES))


@given(st.lists(st.tuples(garbage, st.integers(0, 0xFFFF), packets), max_size=6), garbage)
def test_every_frame_is_found_among_garbage(pieces, tail):
    burst = b"".join(noise + encode_frame(sender, 7, packet) for noise, sender, packet in pieces) + tail
    assert decoded(burst) == [FrameRun(sender, packet) for _, sender, packet in pieces]


def test_a_frame_cut_at_any_byte_costs_only_itself():
    first, second = encode_frame(1, 0, b"first" * 9), encode_frame(1, 1, b"second" * 9)
    for cut in range(len(first)):
        assert decoded(first[:cut]) == []
        assert decoded(first[:cut] + second) == [FrameRun(1, b"second" * 9)]


def test_any_flipped_bit_costs_only_its_frame():
    first, second = encode_frame(1, 0, b"first"), encode_frame(1, 1, b"second")
    for bit in range(8 * len(first)):
        damaged = (int.from_bytes(first) ^ 1 << bit).to_bytes(len(first))
        assert decoded(damaged + second) == [FrameRun(1, b"second")]


def test_a_frame_inside_a_packet_is_data():
    inner = encode_frame(2, 0, b"inner")
    assert decoded(encode_frame(1, 0, inner)) == [FrameRun(1, inner)]


def test_a_frame_past_the_limit_is_refused():
    fitting, long = (encode_frame(1, 0, bytes(size)) for size in (FRAME_BYTES - 16, FRAME_BYTES - 15))
    assert len(fitting) == FRAME_BYTES
    assert decoded(long + fitting) == [FrameRun(1, bytes(FRAME_BYTES - 16))]


@given(st.sampled_from(Apid), st.integers(0, 1 << 40), packets)
def test_packets_round_trip_at_any_count(apid, count, data):
    assert decode_packet(encode_packet(apid, count, data)) == (apid, data)


@pytest.mark.parametrize(
    "change", [lambda p: p[:-1], lambda p: p + b"x", lambda p: b"\7" + p[1:], lambda p: p[:6]]
)
def test_a_packet_with_a_wrong_length_or_apid_is_refused(change):
    with pytest.raises(Refused):
        decode_packet(change(encode_packet(Apid.SEALED, 0, b"data")))


def framed(first_frame, first_packet, position, data, count):
    segment = Segments(3, 9, position, 65_535, data, count).header()
    headers = packet_header(Apid.SEALED, first_packet, len(segment) + len(data) // count) + segment
    return encode_run(5, first_frame, headers, data, count)


@given(st.integers(65_520, 65_540), st.integers(16_370, 16_390), st.integers(1, 225), st.integers(2, 20))
def test_a_run_is_its_frames_one_by_one_even_where_counts_wrap(first_frame, first_packet, size, count):
    data = random.Random(size).randbytes(size * count)
    run = framed(first_frame, first_packet, 250, data, count)
    alone = [
        framed(first_frame + n, first_packet + n, 250 + n, data[n * size :][:size], 1) for n in range(count)
    ]
    assert split_run(run) == alone
    assert not any(crc_hqx(frame[len(SYNC_MARKER) :], 0xFFFF) for frame in alone)
    assert decoded(run) == [FrameRun(5, decoded(alone[0])[0].packet, count, data)]


def test_any_flipped_bit_or_lost_frame_in_a_run_costs_only_its_frame():
    data = bytes(range(5 * 40))
    frames = split_run(framed(0, 0, 0, data, 5))
    flipped = [
        (int.from_bytes(frames[2]) ^ 1 << bit).to_bytes(len(frames[2])) for bit in range(8 * len(frames[2]))
    ]
    for third in (b"", *flipped):
        runs = decoded(b"".join([*frames[:2], third, *frames[3:]]))
        heard = [Segments.decode(decode_packet(run.packet)[1], run.count, run.data) for run in runs]
        assert [(each.position, each.count, each.data) for each in heard] == [
            (0, 2, data[:80]),
            (3, 2, data[120:]),
        ]
