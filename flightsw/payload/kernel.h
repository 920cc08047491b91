/* The payload kernel's interface. cffi reads this file, so it holds declarations only.
 *
 * The caller owns every buffer and checks every argument: `bits` is 1 to 16, and `block` is a multiple of 8
 * up to PAYLOAD_MAX_BLOCK. Packed codes take ceil(count * bits / 8) bytes, and quantised values take two
 * more for each block. */

#define PAYLOAD_MAX_BLOCK 1024

void payload_pack(const uint16_t *codes, size_t count, unsigned bits, uint8_t *packed);
void payload_unpack(const uint8_t *packed, size_t count, unsigned bits, uint16_t *codes);

/* Both return false on meeting a value or a scale that is not finite, or is past 2^1000. */
bool payload_quantize(const double *values, size_t count, unsigned bits, size_t block, uint32_t dither,
                      uint8_t *data);
bool payload_dequantize(const uint8_t *data, size_t count, unsigned bits, size_t block, uint32_t dither,
                        double *values);

/* A row is a header, a share of some data, and a CRC-16 of all but its first `unchecked` bytes. Each header
 * is the last with its counters one higher. `counting` marks their bits, in a mask as long as the header.
 * The caller sees that header_bytes + 2 <= row_bytes, and that unchecked <= header_bytes. */
void payload_write_rows(const uint8_t *header, const uint8_t *counting, size_t header_bytes, size_t unchecked,
                        const uint8_t *data, size_t row_bytes, size_t count, uint8_t *rows);

/* How many rows from `start` on, up to `most`, are as payload_write_rows would have made them. */
size_t payload_count_rows(const uint8_t *rows, size_t start, const uint8_t *counting, size_t header_bytes,
                          size_t unchecked, size_t row_bytes, size_t most);
