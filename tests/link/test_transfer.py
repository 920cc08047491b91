import random

import pytest
from hypothesis import given
from hypothesis import strategies as st

from flightsw import Refused
from flightsw.link.packets import Apid
from flightsw.link.replay import ReplayWindow
from flightsw.link.transfer import SEGMENT_OVERHEAD_BYTES, Receiver, Segment, Sender, Transfer

FRAME_BYTES = 128
SEGMENT_BYTES = FRAME_BYTES - SEGMENT_OVERHEAD_BYTES


def sending(*envelopes):
    sender = Sender(FRAME_BYTES)
    for number, (apid, envelope) in enumerate(envelopes, 1):
        sender.transfers[number] = Transfer(number, apid, envelope, None)
    return sender


@given(st.integers(1, 30_000), st.floats(0, 0.6), st.integers())
def test_only_lost_segments_are_sent_again(size, loss, seed):
    rng = random.Random(seed)
    envelope = rng.randbytes(size)
    sender, receiver, whole, heard = sending((Apid.SEALED, envelope)), Receiver(), None, []
    while whole is None:
        for _, segment in sender.next_burst(10**6, 64):
            if rng.random() >= loss:
                heard.append(segment.position)
                whole = receiver.add(Segment.decode(segment.encode()))
        sender.update(receiver.report(1))
    assert whole == envelope
    assert sorted(heard) == list(range(-(-size // SEGMENT_BYTES)))


def test_a_receiver_that_has_reset_gets_everything_again():
    sender, receiver = sending((Apid.SEALED, bytes(5 * SEGMENT_BYTES))), Receiver()
    for _, segment in sender.next_burst(10**6, 3):
        receiver.add(segment)
    assert sender.update(receiver.report(1))
    assert [segment.position for _, segment in sender.next_burst(10**6, 64)] == [3, 4]
    assert not sender.update(Receiver().report(1))
    assert len(sender.next_burst(10**6, 64)) == 5


def test_key_discussion_goes_before_models_and_a_burst_fits_its_room():
    sender = sending((Apid.SEALED, bytes(5 * SEGMENT_BYTES)), (Apid.DISCUSSION, bytes(SEGMENT_BYTES)))
    burst = sender.next_burst(3 * FRAME_BYTES + 100, 64)
    assert [apid for apid, _ in burst] == [Apid.DISCUSSION, Apid.SEALED, Apid.SEALED]


@pytest.mark.parametrize(
    "forged", [Segment(0, 1, 2, 2, b"x"), Segment(0, 1, 0, 65_535, bytes(900)), Segment(0, 1, 0, 1, b"")]
)
def test_a_forged_count_is_refused_before_anything_is_kept(forged):
    with pytest.raises(Refused):
        Segment.decode(forged.encode())


def test_a_flood_of_first_halves_pushes_out_the_oldest():
    receiver = Receiver()
    for number in range(1000):
        receiver.add(Segment(0, number, 0, 2, b"a"))
    assert receiver.add(Segment(0, 999, 1, 2, b"b")) == b"ab"
    assert receiver.add(Segment(0, 0, 1, 2, b"b")) is None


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
