/* Block-wise quantisation and bit packing.
 *
 * Quantised data is one 16-bit scale for each block, then every value's code in one little-endian bit stream.
 * A scale is the block's largest magnitude, rounded up to the exponent and first five mantissa bits of a
 * double. Codes divide [-scale, scale] evenly. With a dither, each value is rounded after adding a
 * pseudo-random offset that the decoder draws again and takes off: the result is unbiased, with half the
 * variance of plain stochastic rounding.
 *
 * Work goes a tile at a time through buffers on the stack, in plain loops that the compiler vectorises once
 * for each instruction set. Nothing is fused or reordered, so every processor gives the same bits. */

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#include "kernel.h"
#include "rows.h"

#if __BYTE_ORDER__ != __ORDER_LITTLE_ENDIAN__
#error "The payload kernel needs a little-endian processor."
#endif

#if defined(__x86_64__) && defined(__GLIBC__)
#define DISPATCHED __attribute__((target_clones("avx512f", "avx2", "default"))) static
#else
#define DISPATCHED static
#endif
#define INLINE __attribute__((always_inline)) static inline

enum {
    TILE = PAYLOAD_MAX_BLOCK,
    GROUP = 8, /* Eight codes fill whole bytes at any width. */
    SCALE_SHIFT = 47,
    /* Between these scales, 2^-1000 and 2^1000, no step or its inverse overflows. */
    MIN_SCALE = (1023 - 1000) << 5,
    MAX_SCALE = (1023 + 1000) << 5,
};

INLINE size_t smaller(size_t a, size_t b) { return a < b ? a : b; }
INLINE size_t divide_up(size_t a, size_t b) { return (a + b - 1) / b; }

/* Codes are 16-bit lanes, four to a word. Squeezing closes the gaps between them, and spreading opens them. */
typedef union {
    uint16_t codes[TILE];
    uint64_t words[TILE / 4];
} Tile;

INLINE uint64_t squeeze(uint64_t word, unsigned bits) {
    const uint64_t even = 0x0000ffff0000ffff;
    word = (word & even) | (word & ~even) >> (16 - bits);
    return (word & 0xffffffff) | word >> 32 << 2 * bits;
}

INLINE uint64_t spread(uint64_t word, unsigned bits) {
    const uint64_t pair = (UINT64_C(1) << 2 * bits) - 1, even = ((UINT64_C(1) << bits) - 1) * 0x100000001;
    word = (word & pair) | (word >> 2 * bits & pair) << 32;
    return (word & even) | (word >> bits & even) << 16;
}

INLINE void pack_tile(Tile *tile, size_t count, unsigned bits, uint8_t *packed) {
    uint8_t stream[2 * TILE + 8];
    const size_t groups = divide_up(count, GROUP);
    /* A group's second word starts on a byte or, at odd widths, half way through one. */
    const unsigned offset = bits / 2, shift = bits % 2 * 4;
    for (size_t i = count; i < groups * GROUP; i++) tile->codes[i] = 0;
    for (size_t i = 0; i < 2 * groups; i++) tile->words[i] = squeeze(tile->words[i], bits);
    for (size_t i = 0; i < groups; i++) {
        const uint64_t first = tile->words[2 * i];
        const uint64_t second = tile->words[2 * i + 1] << shift | (shift ? first >> 8 * offset : 0);
        memcpy(stream + i * bits, &first, 8);
        memcpy(stream + i * bits + offset, &second, 8);
    }
    memcpy(packed, stream, divide_up(count * bits, 8));
}

INLINE void unpack_tile(const uint8_t *packed, size_t count, unsigned bits, Tile *tile) {
    uint8_t stream[2 * TILE + 24];
    const size_t groups = divide_up(count, GROUP), size = divide_up(count * bits, 8);
    const unsigned offset = bits / 2, shift = bits % 2 * 4;
    memcpy(stream, packed, size);
    memset(stream + size, 0, 24);
    for (size_t i = 0; i < groups; i++) {
        uint64_t first, second;
        memcpy(&first, stream + i * bits, 8);
        memcpy(&second, stream + i * bits + offset, 8);
        tile->words[2 * i] = first;
        tile->words[2 * i + 1] = second >> shift;
    }
    for (size_t i = 0; i < 2 * groups; i++) tile->words[i] = spread(tile->words[i], bits);
}

/* Keeps memory busy while a tile is rounded and packed. */
INLINE void prefetch(const double *values, size_t count) {
    for (size_t i = 0; i < count; i += 8) __builtin_prefetch(values + i);
}

/* Magnitudes order as their bit patterns do, with infinity and NaN above all others. */
INLINE uint32_t scale_of(const double *values, size_t count) {
    int64_t largest = 0;
    for (size_t i = 0; i < count; i++) {
        int64_t magnitude;
        memcpy(&magnitude, values + i, 8);
        magnitude &= INT64_MAX;
        largest = magnitude > largest ? magnitude : largest;
    }
    const uint32_t scale = divide_up(largest, UINT64_C(1) << SCALE_SHIFT);
    return scale < MIN_SCALE ? 0 : scale;
}

/* Rounding to the nearest takes the middles of 2^bits cells. To be unbiased, levels must reach both ends. */
INLINE double step_of(uint32_t scale, unsigned bits, uint32_t dither) {
    const uint64_t pattern = (uint64_t)scale << SCALE_SHIFT;
    double magnitude;
    memcpy(&magnitude, &pattern, 8);
    return 2 * magnitude / ((1 << bits) - (dither != 0));
}

/* Uniform in [-1/2, 1/2), from an integer hash, so that no draw waits for the one before. */
INLINE double offset_at(uint32_t dither, uint32_t index) {
    uint32_t hash = dither * 0x85ebca6bu + index * 0x9e3779b9u;
    hash = (hash ^ hash >> 16) * 0x7feb352du;
    hash = (hash ^ hash >> 15) * 0x846ca68bu;
    return (int32_t)hash * 0x1p-32;
}

INLINE void round_block(const double *values, size_t count, double per_step, unsigned bits, uint32_t dither,
                        uint32_t start, uint16_t *codes) {
    const double middle = 1 << (bits - 1);
    const int32_t top = (1 << bits) - 1;
    for (size_t i = 0; i < count; i++) {
        const int32_t code = values[i] * per_step + (dither ? middle + offset_at(dither, start + i) : middle);
        codes[i] = code < top ? code : top;
    }
}

INLINE void restore_block(const uint16_t *codes, size_t count, double step, unsigned bits, uint32_t dither,
                          uint32_t start, double *values) {
    const double middle = (1 << (bits - 1)) - 0.5;
    for (size_t i = 0; i < count; i++)
        values[i] = (codes[i] - (dither ? middle + offset_at(dither, start + i) : middle)) * step;
}

DISPATCHED bool quantize(const double *values, size_t count, unsigned bits, size_t block, uint32_t dither,
                         uint8_t *scales) {
    uint8_t *packed = scales + 2 * divide_up(count, block);
    const size_t stride = TILE / block * block;
    Tile tile;
    for (size_t start = 0; start < count; start += stride) {
        const size_t length = smaller(stride, count - start);
        double per_step[TILE / GROUP];
        for (size_t at = 0, n = 0; at < length; at += block, n++, scales += 2) {
            const uint32_t scale = scale_of(values + start + at, smaller(block, length - at));
            if (scale > MAX_SCALE) return false;
            memcpy(scales, &scale, 2);
            per_step[n] = scale ? 1 / step_of(scale, bits, dither) : 0;
        }
        for (size_t at = 0, n = 0; at < length; at += block, n++) {
            const size_t size = smaller(block, length - at);
            if (count - start >= 2 * TILE) prefetch(values + start + at + TILE, size);
            round_block(values + start + at, size, per_step[n], bits, dither, start + at, tile.codes + at);
        }
        pack_tile(&tile, length, bits, packed + start / GROUP * bits);
    }
    return true;
}

DISPATCHED bool dequantize(const uint8_t *scales, size_t count, unsigned bits, size_t block, uint32_t dither,
                           double *values) {
    const uint8_t *packed = scales + 2 * divide_up(count, block);
    const size_t stride = TILE / block * block;
    Tile tile;
    for (size_t start = 0; start < count; start += stride) {
        const size_t length = smaller(stride, count - start);
        unpack_tile(packed + start / GROUP * bits, length, bits, &tile);
        for (size_t at = 0; at < length; at += block, scales += 2) {
            uint16_t scale;
            memcpy(&scale, scales, 2);
            if (scale > MAX_SCALE) return false;
            restore_block(tile.codes + at, smaller(block, length - at), step_of(scale, bits, dither), bits,
                          dither, start + at, values + start + at);
        }
    }
    return true;
}

/* Some compilers export a dispatched function under another name, so the interface only forwards to them. */
bool payload_quantize(const double *values, size_t count, unsigned bits, size_t block, uint32_t dither,
                      uint8_t *data) {
    return quantize(values, count, bits, block, dither, data);
}

bool payload_dequantize(const uint8_t *data, size_t count, unsigned bits, size_t block, uint32_t dither,
                        double *values) {
    return dequantize(data, count, bits, block, dither, values);
}

void payload_pack(const uint16_t *codes, size_t count, unsigned bits, uint8_t *packed) {
    Tile tile;
    for (size_t start = 0; start < count; start += TILE) {
        const size_t length = smaller(TILE, count - start);
        for (size_t i = 0; i < length; i++) tile.codes[i] = codes[start + i] & ((1 << bits) - 1);
        pack_tile(&tile, length, bits, packed + start / GROUP * bits);
    }
}

void payload_unpack(const uint8_t *packed, size_t count, unsigned bits, uint16_t *codes) {
    Tile tile;
    for (size_t start = 0; start < count; start += TILE) {
        const size_t length = smaller(TILE, count - start);
        unpack_tile(packed + start / GROUP * bits, length, bits, &tile);
        memcpy(codes + start, tile.codes, 2 * length);
    }
}
