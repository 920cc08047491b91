/* Reads 2,500 doubles, and writes what the kernel makes of them at every width, with and without a dither;
 * and then rows of their bytes, at every size up to 200. */

#include <stdio.h>

#include "kernel.c"

enum { COUNT = 2500, BLOCK = 40 };

int main(void) {
    static double values[COUNT], decoded[COUNT];
    static uint8_t data[3 * COUNT];
    if (fread(values, sizeof values, 1, stdin) != 1) return 1;
    for (unsigned bits = 1; bits <= 16; bits++)
        for (uint32_t dither = 0; dither <= 1; dither++) {
            if (!payload_quantize(values, COUNT, bits, BLOCK, dither, data)) return 1;
            if (!payload_dequantize(data, COUNT, bits, BLOCK, dither, decoded)) return 1;
            fwrite(data, 2 * divide_up(COUNT, BLOCK) + divide_up(COUNT * bits, 8), 1, stdout);
            fwrite(decoded, sizeof decoded, 1, stdout);
        }
    for (size_t share = 0; share <= 200; share++) {
        const uint8_t header[] = {1, 2, 255, 254}, counting[] = {0, 0, 255, 255};
        const size_t row_bytes = sizeof header + share + 2;
        payload_write_rows(header, counting, sizeof header, 1, (const uint8_t *)values, row_bytes, 3, data);
        if (payload_count_rows(data, 0, counting, sizeof header, 1, row_bytes, 3) != 3) return 1;
        fwrite(data, row_bytes, 3, stdout);
    }
    return 0;
}
