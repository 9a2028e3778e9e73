#pragma once

#include <filesystem>

namespace rbm::server {

// Copies a data directory, which a server may be changing, to a new folder that is itself one. Each
// model is copied as it stood at one moment, and checked against its checksums. The folder appears
// whole and durable, or not at all. The server's own token is left out. Damage is copied too, and
// thrown at the end.
void BackUp(const std::filesystem::path& data_dir, const std::filesystem::path& destination);

}  // namespace rbm::server
