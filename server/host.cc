#include "server/host.h"

#include <fcntl.h>
#include <sys/file.h>

#include <cerrno>

namespace rbm::server {
namespace {

File Lock(const std::filesystem::path& data_dir) {
  MakeFolder(data_dir);
  File lock(data_dir / "LOCK", O_RDWR | O_CREAT);
  if (flock(lock.descriptor(), LOCK_EX | LOCK_NB) == 0) return lock;
  if (errno != EWOULDBLOCK) FailWithErrno("lock", lock.name());
  Fail(ErrorKind::kFailedPrecondition,
       "another server is using {}; stop it, or pass another --data-dir", data_dir.string());
}

}  // namespace

Host::Host(const std::filesystem::path& data_dir, size_t threads)
    : lock(Lock(data_dir)),
      pool(threads),
      registry(data_dir / "models"),
      partitions(registry),
      datasets(data_dir / "datasets"),
      jobs(data_dir / "jobs", registry, datasets, pool) {}

}  // namespace rbm::server
