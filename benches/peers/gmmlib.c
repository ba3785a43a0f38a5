/* Intel gmmlib's CpuSwizzleBlt, from Debian's libigdgmm-dev, at its best: without its CPUID on
 * every call, and built once with streaming stores and once with -DPLAIN_STORES. */
#include <cpuid.h>
#include <limits.h>
#include <stddef.h>
#include <x86intrin.h>

#undef __cpuid
#undef __cpuid_count
#define __cpuid(leaf, a, b, c, d) ((a) = (b) = (c) = (d) = ~0u)
#define __cpuid_count(leaf, count, a, b, c, d) __cpuid(leaf, a, b, c, d)
#ifdef PLAIN_STORES
#define _mm_stream_si128 _mm_store_si128
#define _mm_sfence()
#endif
#include <igdgmm/GmmLib/Utility/CpuSwizzleBlt/CpuSwizzleBlt.c>

/* Sizes are bytes, rows and slices. The copy is repeated for `images` images that follow each
 * other on both sides. */
struct copy {
    char *tiled, *linear;
    int to_tiles, small_tile, element_bits, tile_depth, images;
    int surface[3], corner[3], size[3];
};

void copy(const struct copy *c) {
    static const SWIZZLE_DESCRIPTOR *const patterns[2][5] = {
        {&INTEL_TILE_YS_8, &INTEL_TILE_YS_16, &INTEL_TILE_YS_32, &INTEL_TILE_YS_64,
         &INTEL_TILE_YS_128},
        {&INTEL_TILE_YS_3D_8, &INTEL_TILE_YS_3D_16, &INTEL_TILE_YS_3D_32, &INTEL_TILE_YS_3D_64,
         &INTEL_TILE_YS_3D_128},
    };
    const SWIZZLE_DESCRIPTOR *const by_small_tile[] = {
        patterns[c->tile_depth > 1][c->element_bits], &INTEL_TILE_X, &INTEL_TILE_Y, &INTEL_TILE_4};
    const size_t slice = (size_t)c->surface[0] * c->surface[1];
    CPU_SWIZZLE_BLT_SURFACE linear = {c->linear, c->size[0], c->size[1]};
    CPU_SWIZZLE_BLT_SURFACE tiled = {0, c->surface[0], c->surface[1],
                                     by_small_tile[c->small_tile], c->corner[0], c->corner[1]};
    for (int image = 0; image < c->images; image++) {
        for (int z = c->corner[2]; z < c->corner[2] + c->size[2]; z++) {
            tiled.OffsetZ = z & (c->tile_depth - 1);
            tiled.pBase = c->tiled + ((size_t)image * c->surface[2] + z - tiled.OffsetZ) * slice;
            CpuSwizzleBlt(c->to_tiles ? &tiled : &linear, c->to_tiles ? &linear : &tiled,
                          c->size[0], c->size[1]);
            linear.pBase = (char *)linear.pBase + (size_t)c->size[0] * c->size[1];
        }
    }
}
