#pragma once

#include <optional>

#include "server/options.h"
#include "server/private/temporary_folder.h"

namespace rbm::server {

// Makes this process the private server of its parent, which reads the standard output through a
// pipe. The process gets SIGTERM when the parent closes that pipe or ends. The object must outlive
// the server.
class Privacy {
 public:
  // Points `options` to a socket that only this user can reach, and to a temporary data directory
  // if they name none.
  explicit Privacy(Options& options);

  // Gives the parent the address, on one line, once the server answers there.
  void Announce(const Options& options) const;

 private:
  pid_t parent_;
  TemporaryFolder socket_folder_;
  std::optional<TemporaryFolder> data_folder_;
};

}  // namespace rbm::server
