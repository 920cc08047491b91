/* Rows of data, each with a counted header and a CRC-16. What the headers mean is the caller's business.
 *
 * The CRC is CCITT's: polynomial 0x1021, seed 0xFFFF, highest bit first. Tables take it eight bytes at a time.
 * Where the processor multiplies without carries, a long row is first folded to 16 bytes with the same CRC. */

enum { CRC_BYTES = 2, CRC_SEED = 0xffff, POLYNOMIAL = 0x1021, SLICES = 8 };

/* The CRC of each byte when from none to seven zero bytes follow it. */
static uint16_t crc_tables[SLICES][256];

static uint16_t times_x(uint16_t remainder, unsigned power) {
    while (power--) remainder = remainder << 1 ^ (remainder >> 15 ? POLYNOMIAL : 0);
    return remainder;
}

static uint16_t crc_by_table(uint16_t crc, const uint8_t *data, size_t size) {
    for (; size >= SLICES; data += SLICES, size -= SLICES) {
        crc = crc_tables[SLICES - 1][data[0] ^ crc >> 8] ^ crc_tables[SLICES - 2][data[1] ^ (crc & 0xff)];
        for (unsigned i = 2; i < SLICES; i++) crc ^= crc_tables[SLICES - 1 - i][data[i]];
    }
    while (size--) crc = crc << 8 ^ crc_tables[0][*data++ ^ crc >> 8];
    return crc;
}

#ifdef __x86_64__
#include <immintrin.h>
#define CARRYLESS __attribute__((target("pclmul,ssse3"))) static inline

enum { LANE_BYTES = 16, LANES = 4, STRIDE_BYTES = LANES * LANE_BYTES };

/* What the two halves of a lane are multiplied by, to move them on by a lane or by a stride. */
static __m128i by_lane, by_stride;
static bool can_fold;

CARRYLESS __m128i reversed(__m128i lane) {
    return _mm_shuffle_epi8(lane, _mm_set_epi8(0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15));
}

CARRYLESS __m128i lane_at(const uint8_t *data) { return reversed(_mm_loadu_si128((const __m128i *)data)); }

CARRYLESS __m128i moved(__m128i lane, __m128i by) {
    return _mm_clmulepi64_si128(lane, by, 0x00) ^ _mm_clmulepi64_si128(lane, by, 0x11);
}

CARRYLESS uint16_t crc_by_folding(const uint8_t *data, size_t size) {
    __m128i lanes[LANES];
    size_t at = STRIDE_BYTES;
    for (unsigned i = 0; i < LANES; i++) lanes[i] = lane_at(data + i * LANE_BYTES);
    lanes[0] ^= _mm_slli_si128(_mm_cvtsi32_si128(CRC_SEED), LANE_BYTES - CRC_BYTES);
    for (; at + STRIDE_BYTES <= size; at += STRIDE_BYTES)
        for (unsigned i = 0; i < LANES; i++)
            lanes[i] = moved(lanes[i], by_stride) ^ lane_at(data + at + i * LANE_BYTES);
    __m128i folded = lanes[0];
    for (unsigned i = 1; i < LANES; i++) folded = moved(folded, by_lane) ^ lanes[i];
    for (; at + LANE_BYTES <= size; at += LANE_BYTES) folded = moved(folded, by_lane) ^ lane_at(data + at);
    folded = reversed(folded);
    return crc_by_table(crc_by_table(0, (const uint8_t *)&folded, LANE_BYTES), data + at, size - at);
}

__attribute__((constructor)) static void prepare_folding(void) {
    by_lane = _mm_set_epi64x(times_x(1, 8 * LANE_BYTES + 64), times_x(1, 8 * LANE_BYTES));
    by_stride = _mm_set_epi64x(times_x(1, 8 * STRIDE_BYTES + 64), times_x(1, 8 * STRIDE_BYTES));
    __builtin_cpu_init();
    can_fold = __builtin_cpu_supports("pclmul") && __builtin_cpu_supports("ssse3");
}
#endif

__attribute__((constructor)) static void prepare_tables(void) {
    for (unsigned slice = 0; slice < SLICES; slice++)
        for (unsigned byte = 0; byte < 256; byte++) crc_tables[slice][byte] = times_x(byte << 8, 8 + 8 * slice);
}

static uint16_t crc_of(const uint8_t *data, size_t size) {
#ifdef __x86_64__
    if (can_fold && size >= STRIDE_BYTES) return crc_by_folding(data, size);
#endif
    return crc_by_table(CRC_SEED, data, size);
}

/* One byte of the next header, going from the last to the first. A counter wraps, and a byte that does not
 * count parts it from the next. */
static inline uint8_t counted_on(uint8_t byte, uint8_t counting, unsigned *carry) {
    const unsigned sum = (byte & counting) + *carry;
    *carry = counting ? sum >> 8 : 1;
    return (byte & ~counting) | (sum & counting);
}

void payload_write_rows(const uint8_t *header, const uint8_t *counting, size_t header_bytes, size_t unchecked,
                        const uint8_t *data, size_t row_bytes, size_t count, uint8_t *rows) {
    const size_t end = row_bytes - CRC_BYTES, share = end - header_bytes;
    for (size_t n = 0; n < count; n++) {
        uint8_t *row = rows + n * row_bytes;
        unsigned carry = 1;
        for (size_t i = header_bytes; i--;) row[i] = n ? counted_on(header[i], counting[i], &carry) : header[i];
        memcpy(row + header_bytes, data + n * share, share);
        const uint16_t crc = crc_of(row + unchecked, end - unchecked);
        row[end] = crc >> 8;
        row[end + 1] = crc & 0xff;
        header = row;
    }
}

size_t payload_count_rows(const uint8_t *rows, size_t start, const uint8_t *counting, size_t header_bytes,
                          size_t unchecked, size_t row_bytes, size_t most) {
    for (size_t n = 0; n < most; n++) {
        const uint8_t *row = rows + start + n * row_bytes;
        unsigned carry = 1;
        for (size_t i = header_bytes; n && i--;)
            if (row[i] != counted_on((row - row_bytes)[i], counting[i], &carry)) return n;
        if (crc_of(row + unchecked, row_bytes - unchecked)) return n;
    }
    return most;
}
