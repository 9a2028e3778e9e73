#pragma once

// What the server cannot prove to be a leftover of its own, it never deletes or overwrites. It
// moves it to the same place under the data directory's folder `set-aside`, and logs that.

#include <filesystem>
#include <string_view>

namespace rbm::server {

// `path` is within `data_dir`, and need not exist. `why` ends the log's line. Throws if it stays.
void SetAside(const std::filesystem::path& data_dir, const std::filesystem::path& path,
              std::string_view why);

// The same where the file is in nobody's way, so that a failure is only logged.
void SetAsideOrLeave(const std::filesystem::path& data_dir, const std::filesystem::path& path,
                     std::string_view why);

}  // namespace rbm::server
