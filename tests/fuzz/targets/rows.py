"""The kernel's rows, with any header, counters and size, against the standard library's CRC."""

from binascii import crc_hqx

from flightsw.payload.rows import CRC_BYTES, RowFormat


def seeds():
    for size in (0, 1, 63, 200):
        yield bytes([size % 7, size % 3, size % 5]) + bytes(range(size)) * 3


def check(data):
    header_bytes, unchecked_bytes, count = data[:3].ljust(3, b"\0")
    header_bytes, count = header_bytes % 40, count % 8 + 1
    unchecked_bytes %= header_bytes + 1
    counting, header = (
        data[3:].ljust(header_bytes)[:header_bytes],
        data[::-1].ljust(header_bytes)[:header_bytes],
    )
    layout, body = RowFormat(counting, unchecked_bytes), data[: len(data) // count * count]
    rows = layout.write(header, body, count)
    size = len(rows) // count
    assert not any(
        crc_hqx(rows[at + unchecked_bytes : at + size], 0xFFFF) for at in range(0, len(rows), size)
    )
    assert layout.count(rows, 0, size) == count
    assert layout.count(rows[:-1], 0, size) == count - 1
    assert layout.read(rows, 0, size, count) == body
    for start in {0, len(data) // 3, len(data)}:
        size = unchecked_bytes + CRC_BYTES + sum(data[:8]) % 100
        assert layout.count(data, start, size) * size <= len(data) - start
