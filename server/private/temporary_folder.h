#pragma once

#include "core/base/file.h"

namespace rbm::server {

// A new folder that only this user may enter. It is deleted with the object. One whose process was
// killed is deleted when the next is made beside it.
class TemporaryFolder {
 public:
  explicit TemporaryFolder(const std::filesystem::path& parent);
  TemporaryFolder(const TemporaryFolder&) = delete;
  TemporaryFolder& operator=(const TemporaryFolder&) = delete;
  ~TemporaryFolder();

  const std::filesystem::path& path() const { return path_; }

 private:
  std::filesystem::path path_;
  // Its lock shows that the folder is in use, to us and to systemd's cleaning of old files.
  File folder_;
};

}  // namespace rbm::server
