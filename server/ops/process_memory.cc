#include "server/ops/process_memory.h"

#include <malloc.h>
#include <unistd.h>

#include <fstream>

namespace rbm::server {

ProcessMemory::ProcessMemory() {
  size_t all_pages = 0;
  size_t resident_pages = 0;
  size_t file_pages = 0;
  std::ifstream("/proc/self/statm") >> all_pages >> resident_pages >> file_pages;
  resident = resident_pages * sysconf(_SC_PAGESIZE);
  allocated = (resident_pages - file_pages) * sysconf(_SC_PAGESIZE);
}

void ReturnFreedMemory() {
#ifdef __GLIBC__
  malloc_trim(0);
#endif
}

}  // namespace rbm::server
