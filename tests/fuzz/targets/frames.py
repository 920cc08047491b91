"""The frame decoder: it invents no frame, and finds a good one after any garbage."""

from binascii import crc_hqx

from flightsw.link.frames import FRAME_OVERHEAD_BYTES, SYNC_MARKER, FrameRun, decode_runs, encode_run

FRAME_BYTES = 256
GOOD = FrameRun(7, b"a packet")


def seeds():
    sizes = (0, 1, FRAME_BYTES - FRAME_OVERHEAD_BYTES)
    frames = [encode_run(size, size, b"", bytes(size)) for size in sizes]
    yield from (*frames, b"".join(frames), frames[1][:-2], encode_run(1, 1, b"", frames[1]))
    yield encode_run(1, 65_535, bytes(15), bytes(range(240)), 3)


def check(data):
    # No fuzzer guesses a CRC, so the input is also tried with the one that it lacks.
    for burst in (data, data + crc_hqx(data[len(SYNC_MARKER) :], 0xFFFF).to_bytes(2)):
        runs = list(decode_runs(burst, FRAME_BYTES))
        assert sum(run.count * (len(run.packet) + FRAME_OVERHEAD_BYTES) for run in runs) <= len(burst)
        assert all(len(run.packet) + FRAME_OVERHEAD_BYTES <= FRAME_BYTES for run in runs)
        assert all(run.packet in burst for run in runs)
    # Garbage whose CRC agrees by chance may swallow a frame's length of what follows, and no more.
    burst = data + bytes(FRAME_BYTES) + encode_run(GOOD.spacecraft, 0, b"", GOOD.packet)
    assert list(decode_runs(burst, FRAME_BYTES))[-1] == GOOD
