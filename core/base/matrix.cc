#include "core/base/matrix.h"

#include <sys/mman.h>

#include <cstdint>

namespace rbm {

void* AllocateAligned(size_t bytes) {
  constexpr size_t kHugePage = size_t{2} << 20;
  auto* memory = static_cast<char*>(::operator new (bytes, std::align_val_t{kCacheLineBytes}));
  if (bytes >= 4 * kHugePage) {
    const size_t before = -reinterpret_cast<uintptr_t>(memory) % kHugePage;
    madvise(memory + before, (bytes - before) / kHugePage * kHugePage, MADV_HUGEPAGE);
  }
  return memory;
}

std::string UnpaddedBytes(const Matrix& matrix) {
  std::string bytes;
  bytes.reserve(matrix.rows() * matrix.cols() * sizeof(float));
  for (size_t r = 0; r < matrix.rows(); ++r)
    bytes.append(reinterpret_cast<const char*>(matrix.row(r).data()), matrix.row(r).size_bytes());
  return bytes;
}

}  // namespace rbm
