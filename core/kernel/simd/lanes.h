/* Vectors of raw bytes, for moving elements of any size. A vector is made of lanes of 16 bytes,
 * within which every instruction set shuffles cheaply. AVX-512 builds use the 32-byte form too:
 * copies wait for memory, not for shuffles. */
#ifndef TD_KERNEL_SIMD_LANES_H
#define TD_KERNEL_SIMD_LANES_H

#include <stdbool.h>
#include <stdint.h>
#include <string.h>

#if defined(__SSE2__)
#include <immintrin.h>
#elif defined(__aarch64__)
#include <arm_neon.h>
#endif

#define LANE_BYTES 16

/* Each form defines:
 *  lanes_gather(first, second)     a lane from each address, or from the first if there is one lane
 *  lanes_zip(a, b, size, high)     within each lane, the elements of the low or high halves in turn
 *  lanes_stream(to, v)             stores to an aligned address, past the caches if it can
 *  lanes_fence()                   orders streamed stores before later ones */

#if defined(__AVX2__)

typedef __m256i lanes;

static inline lanes lanes_gather(const char *first, const char *second)
{
    return _mm256_loadu2_m128i((const void *)second, (const void *)first);
}

static inline lanes lanes_zip(lanes a, lanes b, int size, bool high)
{
    if (size == 1)
        return high ? _mm256_unpackhi_epi8(a, b) : _mm256_unpacklo_epi8(a, b);
    if (size == 2)
        return high ? _mm256_unpackhi_epi16(a, b) : _mm256_unpacklo_epi16(a, b);
    if (size == 4)
        return high ? _mm256_unpackhi_epi32(a, b) : _mm256_unpacklo_epi32(a, b);
    return high ? _mm256_unpackhi_epi64(a, b) : _mm256_unpacklo_epi64(a, b);
}

static inline void lanes_stream(char *to, lanes v)
{
    _mm256_stream_si256((void *)to, v);
}

#elif defined(__SSE2__)

typedef __m128i lanes;

static inline lanes lanes_zip(lanes a, lanes b, int size, bool high)
{
    if (size == 1)
        return high ? _mm_unpackhi_epi8(a, b) : _mm_unpacklo_epi8(a, b);
    if (size == 2)
        return high ? _mm_unpackhi_epi16(a, b) : _mm_unpacklo_epi16(a, b);
    if (size == 4)
        return high ? _mm_unpackhi_epi32(a, b) : _mm_unpacklo_epi32(a, b);
    return high ? _mm_unpackhi_epi64(a, b) : _mm_unpacklo_epi64(a, b);
}

static inline void lanes_stream(char *to, lanes v)
{
    _mm_stream_si128((void *)to, v);
}

#elif defined(__aarch64__)

typedef uint8x16_t lanes;

#define LANES_ZIP_AS(type, suffix) \
    (lanes)(high ? vzip2q_##suffix((type)a, (type)b) : vzip1q_##suffix((type)a, (type)b))

static inline lanes lanes_zip(lanes a, lanes b, int size, bool high)
{
    if (size == 1)
        return LANES_ZIP_AS(uint8x16_t, u8);
    if (size == 2)
        return LANES_ZIP_AS(uint16x8_t, u16);
    if (size == 4)
        return LANES_ZIP_AS(uint32x4_t, u32);
    return LANES_ZIP_AS(uint64x2_t, u64);
}

#else

typedef uint8_t lanes __attribute__((vector_size(LANE_BYTES)));

static inline lanes lanes_zip(lanes a, lanes b, int size, bool high)
{
    lanes zipped = {0};
    for (int i = 0; i < LANE_BYTES / 2; i++) {
        int at = i + i / size * size;
        zipped[at] = a[i + high * LANE_BYTES / 2];
        zipped[at + size] = b[i + high * LANE_BYTES / 2];
    }
    return zipped;
}

#endif

static inline lanes lanes_load(const char *from)
{
    lanes v;
    memcpy(&v, from, sizeof v);
    return v;
}

static inline void lanes_store(char *to, lanes v)
{
    memcpy(to, &v, sizeof v);
}

#if !defined(__AVX2__)
static inline lanes lanes_gather(const char *first, const char *second)
{
    (void)second;
    return lanes_load(first);
}
#endif

#if !defined(__SSE2__)
/* Arm cores notice a run of whole-line stores by themselves. */
static inline void lanes_stream(char *to, lanes v)
{
    lanes_store(to, v);
}
#endif

static inline void lanes_fence(void)
{
#if defined(__SSE2__)
    _mm_sfence();
#endif
}

#endif
