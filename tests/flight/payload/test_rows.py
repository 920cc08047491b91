import random
from binascii import crc_hqx

import pytest

from flightsw.payload.rows import RowFormat


def test_the_crc_is_the_standard_librarys_at_every_length():
    data, layout = random.Random(0).randbytes(70_000), RowFormat(b"", 0)
    for size in (*range(400), 1018, 65_529):
        row = layout.write(b"", data[:size], 1)
        assert row == data[:size] + crc_hqx(data[:size], 0xFFFF).to_bytes(2)
        assert layout.count(row, 0, len(row)) == 1


def test_each_counter_wraps_alone():
    rows = RowFormat(bytes.fromhex("03ff00ff"), 0).write(bytes.fromhex("f3fe77fe"), b"", 3)
    assert [rows[at : at + 4].hex() for at in (0, 6, 12)] == ["f3fe77fe", "f3ff77ff", "f0007700"]


@pytest.mark.parametrize(
    "call",
    [
        lambda layout: layout.write(bytes(5), b"", 1),
        lambda layout: layout.write(bytes(1), b"", 1),
        lambda layout: layout.write(bytes(4), b"odd", 2),
        lambda layout: layout.write(bytes(4), b"", -1),
        lambda layout: layout.count(bytes(20), -1, 10),
        lambda layout: layout.count(bytes(20), 21, 10),
        lambda layout: layout.count(bytes(20), 0, 3),
        lambda layout: layout.read(bytes(20), 0, 10, 3),
    ],
)
def test_arguments_that_would_pass_a_buffers_end_are_refused(call):
    with pytest.raises((ValueError, TypeError)):
        call(RowFormat(bytes(4), 2))
