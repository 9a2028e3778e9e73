#pragma once

// Include before any Highway header. The kernels keep arrays of vectors, which needs a width known
// at compile time. SSE4 would add nothing to SSSE3 but build time.
#define HWY_DISABLED_TARGETS (HWY_SVE | HWY_SVE2 | HWY_SVE_256 | HWY_SVE2_128 | HWY_RVV | HWY_SSE4)
