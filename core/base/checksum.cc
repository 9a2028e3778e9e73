#include "core/base/checksum.h"

#define XXH_INLINE_ALL
#include <xxhash.h>

namespace rbm {

uint64_t Checksum(std::string_view bytes, uint64_t earlier) {
  return XXH3_64bits_withSeed(bytes.data(), bytes.size(), earlier);
}

}  // namespace rbm
