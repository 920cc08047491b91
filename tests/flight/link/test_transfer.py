import random

import pytest
from hypothesis import given, strategies as st

from flightsw import Refused
from flightsw.link.packets import Apid
from flightsw.link.replay import ReplayWindow
from flightsw.link.segments import Segments
from flightsw.link.transfer import (
    SEGMENT_OVERHEAD_BYTES,
    Receiver,
    Report,
    Sender,
    TransferStatus,
)

FRAME_BYTES = 128
RATE_BPS = 1000
SEGMENT_BYTES = FRAME_BYTES - SEGMENT_OVERHEAD_BYTES


def sending(*envelopes):
    sender = Sender(FRAME_BYTES)
    for number, (apid, envelope) in enumerate(envelopes, 1):
        sender.start(number, apid, envelope, None)
    return sender


def positions(burst):
    return [run.position + n for _, run in burst for n in range(run.count)]


def one_by_one(burst):
    for _, run in burst:
        size = len(run.data) // run.count
        for n in range(run.count):
            yield Segments(run.burst, run.number, run.position + n, run.total, run.data[n * size :][:size])


def over_the_air(segment):
    return Segments.decode(segment.header() + segment.data)


@given(st.integers(1, 100_000), st.floats(0, 0.9), st.integers())
def test_only_lost_segments_are_sent_again(size, loss, seed):
    rng = random.Random(seed)
    envelope = rng.randbytes(size)
    sender, receiver, whole, heard = sending((Apid.SEALED, envelope)), Receiver(), None, []
    while whole is None:
        for segment in one_by_one(sender.next_burst(0, 10**6, RATE_BPS)):
            if rng.random() >= loss:
                heard.append(segment.position)
                whole = receiver.add(over_the_air(segment))
        sender.update(receiver.report(1), segment.burst)
    assert whole == envelope
    assert sorted(heard) == list(range(-(-size // SEGMENT_BYTES)))


def test_a_receiver_that_has_reset_gets_everything_again():
    sender, receiver = sending((Apid.SEALED, bytes(5 * SEGMENT_BYTES))), Receiver()
    for _, segment in sender.next_burst(0, 3 * FRAME_BYTES, RATE_BPS):
        receiver.add(segment)
    assert sender.update(receiver.report(1), 1)
    assert positions(sender.next_burst(0, 10**6, RATE_BPS)) == [3, 4]
    assert not sender.update(Receiver().report(1), 2)
    assert positions(sender.next_burst(0, 10**6, RATE_BPS)) == [0, 1, 2, 3, 4]


def test_a_report_says_nothing_of_segments_that_left_after_the_burst_it_answers():
    sender = sending((Apid.SEALED, bytes(4 * SEGMENT_BYTES)))
    assert positions(sender.next_burst(0, 2 * FRAME_BYTES, RATE_BPS)) == [0, 1]
    assert positions(sender.next_burst(0, 2 * FRAME_BYTES, RATE_BPS)) == [2, 3]
    sender.update(Report(1, TransferStatus.PARTIAL, first_missing=1), 1)
    assert positions(sender.next_burst(0, 10**6, RATE_BPS)) == [1]


def test_an_overdue_answer_is_polled_for_until_sending_again_would_have_been_as_quick():
    sender, airtime_ns = sending((Apid.SEALED, bytes(SEGMENT_BYTES))), 8 * SEGMENT_BYTES * 10**9 // RATE_BPS
    sender.note_sent(sender.next_burst(0, 10**6, RATE_BPS), end_ns=0, overdue_ns=1000)
    assert (sender.next_burst(999, 10**6, RATE_BPS), sender.next_ns) == ([], 1000)
    [(_, poll)] = sender.next_burst(airtime_ns - 1, 10**6, RATE_BPS)
    assert Receiver().add(over_the_air(poll)) is None
    [(_, again)] = sender.next_burst(airtime_ns + 1, 10**6, RATE_BPS)
    assert (poll.total, again.data) == (0, bytes(SEGMENT_BYTES))


def test_key_discussion_goes_before_models_and_a_burst_fits_its_room():
    sender = sending((Apid.SEALED, bytes(5 * SEGMENT_BYTES)), (Apid.DISCUSSION, bytes(SEGMENT_BYTES)))
    burst = sender.next_burst(0, 3 * FRAME_BYTES + 100, RATE_BPS)
    assert [(apid, run.count) for apid, run in burst] == [(Apid.DISCUSSION, 1), (Apid.SEALED, 2)]


@pytest.mark.parametrize(
    "forged", [Segments(0, 1, 2, 2, b"x"), Segments(0, 1, 0, 65_535, bytes(900)), Segments(0, 1, 0, 1, b"")]
)
def test_a_forged_count_is_refused_before_anything_is_kept(forged):
    with pytest.raises(Refused):
        over_the_air(forged)


def test_a_run_that_goes_past_the_total_is_refused():
    with pytest.raises(Refused):
        Segments.decode(Segments(0, 1, 2, 4, b"").header() + b"x", 3, b"xyz")


def test_runs_that_overlap_join_to_the_envelope():
    receiver = Receiver()
    assert receiver.add(Segments(0, 1, 2, 6, b"ccdd", 2)) is None
    assert receiver.add(Segments(0, 1, 5, 6, b"f")) is None
    assert receiver.report(1) == Report(1, TransferStatus.PARTIAL, 0, 0b101100)
    assert receiver.add(Segments(0, 1, 0, 6, b"aabbccddee", 5)) == b"aabbccddeef"


def test_a_flood_of_first_halves_pushes_out_the_oldest():
    receiver = Receiver()
    for number in range(1000):
        receiver.add(Segments(0, number, 0, 2, b"a"))
    assert receiver.add(Segments(0, 999, 1, 2, b"b")) == b"ab"
    assert receiver.add(Segments(0, 0, 1, 2, b"b")) is None


@given(st.lists(st.integers(1, 300)))
def test_the_replay_window_is_a_set(numbers):
    window, seen = ReplayWindow(), set()
    for number in numbers:
        assert window.is_new(number) == (number not in seen)
        if number not in seen:
            window.add(number)
            seen.add(number)


def test_the_replay_window_stays_small_and_says_what_it_gave_up():
    window = ReplayWindow()
    window.add(10**9)
    assert len(window.gaps) == 1024
    assert window.is_new(10**9 - 1024)
    assert not window.is_new(10**9 - 1025)
    assert window.closed == 10**9 - 1025
