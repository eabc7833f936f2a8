/* Copies one tile with the loop that suits its strides. Ragged edges are covered by a last step
 * that overlaps the one before it, so no loop needs a mask or a scalar tail. */
#include "core/kernel/copy_tile.h"

#include <stdlib.h>

#include "core/base/arith.h"
#include "core/kernel/prefetch.h"
#include "core/kernel/simd/lanes.h"
#include "core/kernel/variant.h"

/* For functions that are only quick once their leading arguments are constants. */
#define SPECIALISED static inline __attribute__((always_inline))

enum {
    VECTOR = sizeof(lanes),
    LINE = 64,
    ROWS_AHEAD = 4,
    LONG_CELL = 512 /* from here on, the C library's memcpy is quicker */
};

typedef struct tile {
    int64_t rows, cols;
    td_plane to, from;
} tile;

SPECIALISED char *at(td_plane plane, int64_t row, int64_t col)
{
    return plane.data + row * plane.row_stride + col * plane.col_stride;
}

SPECIALISED td_plane plane_turned(td_plane plane)
{
    return (td_plane){plane.data, plane.col_stride, plane.row_stride};
}

SPECIALISED tile turned(tile t)
{
    return (tile){t.cols, t.rows, plane_turned(t.to), plane_turned(t.from)};
}

/* ---- Cell by cell ---- */

/* Moves `bytes`, which are at least `unit`. */
SPECIALISED void move(int unit, int64_t bytes, char *to, const char *from)
{
    for (int64_t i = 0; i < bytes - unit; i += unit) {
        memcpy(to + i, from + i, unit);
        __asm__ volatile(""); /* or the loop becomes a call to memcpy */
    }
    memcpy(to + bytes - unit, from + bytes - unit, unit);
}

/* The inner loop follows `from`, whose misses stall the core, unless it would be very short. */
SPECIALISED bool is_better_turned(tile t)
{
    if (t.cols < 8 || t.rows < 8)
        return t.rows > t.cols;
    return t.from.row_stride && llabs(t.from.row_stride) < llabs(t.from.col_stride);
}

/* One row of a single cell, over and over. Each part of it is loaded once. */
SPECIALISED void repeat_cell(int unit, int64_t cell, tile t)
{
    for (int64_t next = unit; next < cell + unit; next += unit) {
        int64_t offset = td_min(next, cell) - unit;
        lanes part;
        memcpy(&part, t.from.data + offset, unit);
#pragma GCC unroll 4
        for (int64_t col = 0; col < t.cols; col++)
            memcpy(at(t.to, 0, col) + offset, &part, unit);
    }
}

/* A `unit` of 0 leaves each cell to memcpy. */
SPECIALISED void move_cells(int unit, int64_t cell, tile t)
{
    if (is_better_turned(t))
        t = turned(t);
    for (int64_t row = 0; row < t.rows; row++) {
        char *to = at(t.to, row, 0);
        const char *from = at(t.from, row, 0);
#pragma GCC unroll 2
        for (int64_t col = 0; col < t.cols; col++) {
            if (unit)
                move(unit, cell, to + col * t.to.col_stride, from + col * t.from.col_stride);
            else
                memcpy(to + col * t.to.col_stride, from + col * t.from.col_stride, cell);
        }
    }
}

/* ---- Rows that are contiguous in `to` ---- */

/* Rows hold at least `unit` bytes. */
SPECIALISED void fill_rows(int size, int unit, tile t)
{
    for (int64_t row = 0; row < t.rows; row++) {
        uint64_t element = 0;
        memcpy(&element, at(t.from, row, 0), size);
        element *= UINT64_MAX / (UINT64_MAX >> (64 - 8 * size));
        uint64_t __attribute__((vector_size(VECTOR))) pattern = {0};
        pattern += element;
        char *to = at(t.to, row, 0), *last = to + t.cols * size - unit;
        for (; to < last; to += unit)
            memcpy(to, &pattern, unit);
        memcpy(last, &pattern, unit);
    }
}

/* Takes every `step`th element. Compilers vectorise this for a small constant step. */
SPECIALISED void pick_rows(int size, int step, tile t)
{
    for (int64_t row = 0; row < t.rows; row++) {
        char *restrict to = at(t.to, row, 0);
        const char *restrict from = at(t.from, row, 0);
        for (int64_t col = 0; col < t.cols; col++)
            memcpy(to + col * size, from + col * step * size, size);
    }
}

/* ---- Transposes: rows are contiguous in `to`, and columns in `from` ---- */

/* One block: a lane's worth of rows, and a vector's worth of columns. It reads only the first
 * `cols` of its columns and writes only the first `rows` of its rows, but each of those in full. */
SPECIALISED void transpose_block(int size, int64_t rows, int64_t cols, tile t, int64_t row,
                                 int64_t col)
{
    const int count = LANE_BYTES / size;
    const char *from = t.from.data + row * size + col * t.from.col_stride;
    char *to = t.to.data + row * t.to.row_stride + col * size;
    lanes v[LANE_BYTES], zipped[LANE_BYTES];
#pragma GCC unroll 16
    for (int i = 0; i < count; i++)
        v[i] = lanes_gather(from + (i < cols ? i : 0) * t.from.col_stride,
                            from + (i + count < cols ? i + count : 0) * t.from.col_stride);
#pragma GCC unroll 4
    for (int round = 0; round < __builtin_ctz(count); round++) {
#pragma GCC unroll 16
        for (int i = 0; i < count; i++)
            zipped[i] = lanes_zip(v[i / 2], v[(i + count) / 2], size, i % 2);
#pragma GCC unroll 16
        for (int i = 0; i < count; i++)
            v[i] = zipped[i];
    }
#pragma GCC unroll 16
    for (int i = 0; i < count; i++)
        if (i < rows)
            lanes_store(to + i * t.to.row_stride, v[i]);
}

/* Asks for one line of each of `width` columns. Called for every line in turn, it covers them all.
 * Each column is a line further on than the last, or at a power-of-two stride they would all land
 * in one cache set. */
SPECIALISED void prefetch_strip(int width, const char *strip, int64_t stride, int64_t bytes,
                                int64_t line)
{
#pragma GCC unroll 8
    for (int i = 0; i < width; i++) {
        line = line + LINE < bytes ? line + LINE : 0;
        td_prefetch(strip, i * stride + line, TD_TO_L2);
    }
}

/* Reads a strip of columns from end to end, and meanwhile asks for the next, as the columns are too
 * short for the hardware to see them coming. After the last strip comes the tile below. */
SPECIALISED void transpose(int size, tile t)
{
    const int height = LANE_BYTES / size, width = VECTOR / size;
    for (int64_t next = width; next < t.cols + width; next += width) {
        int64_t col = td_min(next, t.cols) - width;
        const char *ahead = next < t.cols ? at(t.from, 0, next) : at(t.from, t.rows, 0);
        for (int64_t row = 0; row < t.rows; row += height) {
            if (row * size % LINE == 0)
                prefetch_strip(width, ahead, t.from.col_stride, t.rows * size, row * size);
            transpose_block(size, height, width, t, td_min(row, t.rows - height), col);
        }
    }
}

/* Dense rows that are shorter than a vector. Each store spills into the rows after its own, which
 * are written later. Returns the last rows, which have nothing to spill into. */
SPECIALISED tile transpose_few_cols(int size, tile t)
{
    const int height = LANE_BYTES / size, width = VECTOR / size;
    for (; (t.rows - height + 1) * t.cols >= width; t.rows -= height) {
        transpose_block(size, height, t.cols, t, 0, 0);
        t.to.data += height * t.to.row_stride;
        t.from.data += LANE_BYTES;
    }
    return t;
}

/* Dense columns that are shorter than a lane. Returns the last ones, whose loads would overrun. */
SPECIALISED tile transpose_few_rows(int size, tile t)
{
    const int height = LANE_BYTES / size, width = VECTOR / size;
    for (; (t.cols - width + 1) * t.rows >= height; t.cols -= width) {
        transpose_block(size, t.rows, width, t, 0, 0);
        t.to.data += VECTOR;
        t.from.data += width * t.from.col_stride;
    }
    return t;
}

/* `count` columns become dense rows, as when planes of colour become pixels. */
SPECIALISED void interleave(int size, int count, tile t)
{
    char *restrict to = t.to.data;
    const char *restrict from = t.from.data;
    for (int64_t row = 0; row < t.rows; row++)
        for (int col = 0; col < count; col++)
            memcpy(to + (row * count + col) * size, from + row * size + col * t.from.col_stride,
                   size);
}

SPECIALISED void deinterleave(int size, int count, tile t)
{
    char *restrict to = t.to.data;
    const char *restrict from = t.from.data;
#ifndef __clang__
#pragma GCC ivdep
#endif
    for (int64_t col = 0; col < t.cols; col++)
        for (int row = 0; row < count; row++)
            memcpy(to + col * size + row * t.to.row_stride, from + (col * count + row) * size,
                   size);
}

/* ---- Choosing ---- */

/* This and the next return the part of the tile that they found no vector loop for. */
SPECIALISED tile transpose_most(int size, tile t)
{
    bool tall = t.rows >= LANE_BYTES / size, wide = t.cols >= VECTOR / size;
    int64_t planes = t.to.row_stride == t.cols * size ? t.cols : 0;
    int64_t channels = t.from.col_stride == t.rows * size ? t.rows : 0;
    if (tall && wide)
        transpose(size, t);
    else if (planes == 2)
        interleave(size, 2, t);
    else if (planes == 3)
        interleave(size, 3, t);
    else if (planes == 4)
        interleave(size, 4, t);
    else if (channels == 2)
        deinterleave(size, 2, t);
    else if (channels == 3)
        deinterleave(size, 3, t);
    else if (channels == 4)
        deinterleave(size, 4, t);
    else if (planes > 4 && tall)
        return transpose_few_cols(size, t);
    else if (channels > 4 && wide)
        return transpose_few_rows(size, t);
    else
        return t;
    return (tile){0};
}

SPECIALISED tile copy_most(int size, tile t)
{
    int64_t row_bytes = t.cols * size;
    if (t.from.col_stride == 0 && row_bytes >= VECTOR)
        fill_rows(size, VECTOR, t);
    else if (t.from.col_stride == 0 && row_bytes >= 8)
        fill_rows(size, 8, t);
    else if (t.from.row_stride == size)
        return transpose_most(size, t);
    else if (t.from.col_stride == -size && row_bytes >= VECTOR)
        pick_rows(size, -1, t);
    else if (t.from.col_stride == 2 * (int64_t)size && row_bytes >= VECTOR)
        pick_rows(size, 2, t);
    else
        return t;
    return (tile){0};
}

SPECIALISED void copy_elements(int size, tile t)
{
    move_cells(size, size, t.to.col_stride == size ? copy_most(size, t) : t);
}

/* Makes the rows run where `to` is contiguous, if it is anywhere. */
SPECIALISED tile oriented(int64_t cell, tile t)
{
    bool turn = t.cols == 1 || (t.rows > 1 && t.to.row_stride == cell);
    return turn ? turned(t) : t;
}

static void copy(int64_t cell, int64_t rows, int64_t cols, const td_plane *to, const td_plane *from)
{
    tile t = oriented(cell, (tile){rows, cols, *to, *from});
    while (t.cols > 1 && t.to.col_stride == cell && t.from.col_stride == cell) {
        cell *= t.cols;
        t.cols = 1;
        t = turned(t);
    }
    if (cell == 4)
        copy_elements(4, t);
    else if (cell == 8)
        copy_elements(8, t);
    else if (cell == 2)
        copy_elements(2, t);
    else if (cell == 1)
        copy_elements(1, t);
    else if (cell >= LONG_CELL)
        move_cells(0, cell, t);
    else if (cell >= VECTOR && t.rows == 1 && t.from.col_stride == 0)
        repeat_cell(VECTOR, cell, t);
    else if (cell >= 32)
        move_cells(32, cell, t);
    else if (cell >= 16)
        move_cells(16, cell, t);
    else if (cell > 8)
        move_cells(8, cell, t);
    else if (cell > 4)
        move_cells(4, cell, t);
    else if (cell == 3)
        move_cells(2, 3, t);
}

/* ---- Past the caches ---- */

/* Only whole lines are streamed. A part of one has to be read first, so it is asked for early. */
static void stream(int64_t cell, int64_t rows, int64_t cols, const td_plane *to_plane,
                   const td_plane *from_plane)
{
    int64_t bytes = cols * cell, stride = to_plane->row_stride;
    bool ragged = ((uintptr_t)to_plane->data | (uintptr_t)(stride | bytes)) % LINE;
    for (int64_t row = 0; row < rows; row++) {
        char *to = at(*to_plane, row, 0);
        const char *from = at(*from_plane, row, 0);
        int64_t head = td_min(bytes, (int64_t)(-(uintptr_t)to % LINE));
        int64_t end = bytes - (bytes - head) % LINE;
        if (ragged && row + ROWS_AHEAD < rows) {
            td_prefetch(to, ROWS_AHEAD * stride, TD_TO_WRITE);
            td_prefetch(to, ROWS_AHEAD * stride + bytes - 1, TD_TO_WRITE);
        }
        if (head)
            memcpy(to, from, head);
#pragma GCC unroll 4
        for (int64_t i = head; i < end; i += VECTOR)
            lanes_stream(to + i, lanes_load(from + i));
        if (end < bytes)
            memcpy(to + end, from + end, bytes - end);
    }
}

const td_tile_kernels TD_VARIANT(td_tiles) = {.copy = copy, .stream = stream, .fence = lanes_fence};
