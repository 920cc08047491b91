"""The frame decoder: it invents no frame, and finds a good one after any garbage."""

from binascii import crc_hqx

from flightsw.link.frames import FRAME_OVERHEAD_BYTES, SYNC_MARKER, Frame, decode_frames, encode_frame

FRAME_BYTES = 256
GOOD = Frame(7, b"a packet")


def seeds():
    frames = [encode_frame(size, size, bytes(size)) for size in (0, 1, FRAME_BYTES - FRAME_OVERHEAD_BYTES)]
    yield from (*frames, b"".join(frames), frames[1][:-2], encode_frame(1, 1, frames[1]))


def check(data):
    # No fuzzer guesses a CRC, so the input is also tried with the one that it lacks.
    for burst in (data, data + crc_hqx(data[len(SYNC_MARKER) :], 0xFFFF).to_bytes(2)):
        frames = list(decode_frames(burst, FRAME_BYTES))
        assert sum(len(frame.packet) + FRAME_OVERHEAD_BYTES for frame in frames) <= len(burst)
        assert all(len(frame.packet) + FRAME_OVERHEAD_BYTES <= FRAME_BYTES for frame in frames)
        assert all(frame.packet in burst for frame in frames)
    # Garbage whose CRC agrees by chance may swallow a frame's length of what follows, and no more.
    burst = data + bytes(FRAME_BYTES) + encode_frame(GOOD.spacecraft, 0, GOOD.packet)
    assert list(decode_frames(burst, FRAME_BYTES))[-1] == GOOD
