#include "server/store/set_aside.h"

#include "core/base/error.h"
#include "core/base/file.h"
#include "server/ops/log.h"
#include "server/store/layout.h"
#include "server/store/names.h"

namespace rbm::server {

namespace fs = std::filesystem;

void SetAside(const fs::path& data_dir, const fs::path& path, std::string_view why) {
  std::error_code ignored;
  if (!fs::exists(fs::symlink_status(path, ignored))) return;
  fs::path target = data_dir / kSetAsideFolder / path.lexically_relative(data_dir);
  MakeFolder(target.parent_path());
  if (fs::exists(fs::symlink_status(target, ignored)))
    target.replace_filename(FreshName(path.stem().native()) + path.extension().native());
  Rename(path, target);
  Log(Level::kWarning, fmt::format("set {} aside as {}: {}", path.string(), target.string(), why));
  SyncFolder(target.parent_path());
}

void SetAsideOrLeave(const fs::path& data_dir, const fs::path& path, std::string_view why) try {
  SetAside(data_dir, path, why);
} catch (const Error& error) {
  Log(Level::kWarning,
      fmt::format("cannot set {} aside ({}): {}", path.string(), error.what(), why));
}

}  // namespace rbm::server
