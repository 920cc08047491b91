"""Block-wise quantisation as a careful numpy user writes it: the kernel's reference, and its peer in speed.

It makes the kernel's bytes for whole blocks of ordinary magnitudes, working in place where numpy allows.
"""

import numpy as np

SCALE_SHIFT = 47


def pack(codes, bits):
    if bits in (8, 16):
        return codes.tobytes()
    if bits == 4:
        return (codes[0::2] | codes[1::2] << 4).tobytes()
    planes = np.unpackbits(codes.view(np.uint8), bitorder="little").reshape(len(codes), -1)
    return np.packbits(planes[:, :bits], bitorder="little").tobytes()


def unpack(packed, count, bits):
    dtype = code_type(bits)
    if bits in (8, 16):
        return packed.view(dtype)
    if bits == 4:
        codes = np.empty(count, dtype)
        codes[0::2], codes[1::2] = packed & 15, packed >> 4
        return codes
    planes = np.zeros((count, 8 * dtype.itemsize), np.uint8)
    planes[:, :bits] = np.unpackbits(packed, count=count * bits, bitorder="little").reshape(count, bits)
    return np.packbits(planes, bitorder="little").view(dtype)


def code_type(bits):
    return np.dtype(np.uint8 if bits <= 8 else np.uint16)


def steps(scales, bits):
    return (scales.astype(np.int64) << SCALE_SHIFT).view(np.float64)[:, None] * 2.0 ** (1 - bits)


def quantize(values, bits, block):
    blocks = values.reshape(-1, block)
    work = np.abs(blocks)
    largest = work.view(np.int64).max(axis=1)  # Several times faster than the maximum of floats.
    if not np.isfinite(largest.view(np.float64)).all():
        raise ValueError("not finite")
    scales = (-(-largest >> SCALE_SHIFT)).astype(np.uint16)
    np.multiply(blocks, 1 / steps(scales, bits), out=work)
    work += 2 ** (bits - 1)
    np.minimum(work, 2**bits - 1, out=work)
    return scales.tobytes() + pack(work.astype(code_type(bits)).ravel(), bits)


def dequantize(data, count, bits, block):
    scales = np.frombuffer(data, np.uint16, count // block)
    codes = unpack(np.frombuffer(data, np.uint8, offset=scales.nbytes), count, bits)
    values = codes.reshape(-1, block) - (2 ** (bits - 1) - 0.5)
    values *= steps(scales, bits)
    return values.ravel()
