"""Data in rows of one size, each with a header and a CRC-16, written and checked many at a time.

Each row's header is the last one's with its counters one higher. The C trusts its arguments, so all are
checked here. rows.h describes the CRC.
"""

import numpy as np

from flightsw.payload._kernel import ffi, lib

CRC_BYTES = 2
_BYTES = ffi.typeof("uint8_t[]")


class RowFormat:
    def __init__(self, counting: bytes, unchecked_bytes: int) -> None:
        """`counting` masks the counters' bits in a whole header. The CRC leaves out a row's first bytes."""
        self._counting, self._unchecked_bytes = counting, unchecked_bytes
        self._header_bytes = len(counting)

    def write(self, header: bytes, data: bytes | memoryview, count: int) -> bytes:
        """`count` rows with equal shares of the data. The header may be shorter than the mask."""
        source = ffi.from_buffer(_BYTES, data)
        share, left_over = divmod(len(source), count)
        if left_over or count < 1 or not self._unchecked_bytes <= len(header) <= self._header_bytes:
            raise ValueError(f"{count} rows cannot have {len(source)} bytes and a header of {len(header)}")
        row_bytes = len(header) + share + CRC_BYTES
        # Filled in place before anything else can see it, as a C extension would, which saves a copy.
        rows = bytes(count * row_bytes)
        lib.payload_write_rows(
            header, self._counting, len(header), self._unchecked_bytes, source, row_bytes, count, rows
        )
        return rows

    def count(self, rows: bytes, start: int, row_bytes: int) -> int:
        """How many rows from `start` on are sound, and follow one another."""
        if not 0 <= start <= len(rows) or row_bytes < self._unchecked_bytes + CRC_BYTES:
            raise ValueError(f"{len(rows)} bytes can have no row of {row_bytes} at {start}")
        header_bytes, most = min(self._header_bytes, row_bytes - CRC_BYTES), (len(rows) - start) // row_bytes
        count: int = lib.payload_count_rows(
            rows, start, self._counting, header_bytes, self._unchecked_bytes, row_bytes, most
        )
        return count

    def read(self, rows: bytes, start: int, row_bytes: int, count: int) -> bytes:
        """The data of some rows, without their headers and CRCs."""
        if (share := row_bytes - self._header_bytes - CRC_BYTES) <= 0:
            return b""
        return np.ndarray(count, f"V{share}", rows, start + self._header_bytes, (row_bytes,)).tobytes()
