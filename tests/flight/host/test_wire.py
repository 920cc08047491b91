import random
import socket

import pytest

from flightsw.host.wire import Closed, Wire, framed


@pytest.mark.parametrize("seed", range(10))
def test_messages_of_any_size_come_whole_however_they_are_cut_and_then_the_last_words(seed):
    rng = random.Random(seed)
    sizes = [rng.choice([0, 9, 65_525 + rng.randrange(12), rng.randrange(300_000)]) for _ in range(12)]
    sent, received = [rng.randbytes(size) for size in sizes], []
    stream = memoryview(b"".join(part for each in sent for part in framed(each)) + b"Fatal error")
    ours, theirs = socket.socketpair()
    with ours, theirs:
        ours.setblocking(False)
        wire = Wire(ours, bytes)
        while stream:
            stream = stream[theirs.send(stream[: rng.choice([1, 3, 4000, 8000])]) :]
            with pytest.raises(BlockingIOError):
                while True:
                    received.append(wire.receive())
        theirs.close()
        with pytest.raises(Closed, match=r"^Fatal error$"):
            wire.receive()
    assert received == sent
