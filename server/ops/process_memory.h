#pragma once

#include <cstddef>

namespace rbm::server {

// The bytes that this process has in memory when it is constructed.
struct ProcessMemory {
  ProcessMemory();

  size_t resident = 0;
  // Without mapped files, which the system can page out.
  size_t allocated = 0;
};

// Otherwise the allocator keeps what a job or a burst of calls has freed.
void ReturnFreedMemory();

}  // namespace rbm::server
