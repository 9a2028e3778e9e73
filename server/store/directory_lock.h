#pragma once

#include <sys/types.h>

#include "core/base/file.h"

namespace rbm::server {

// Makes the data directory, and keeps other writers out for as long as the file is open. Throws if
// a server has it, but waits for a private one whose parent has ended, since that one is stopping.
File LockDirectory(const std::filesystem::path& data_dir);

// For a private server that holds the lock: tells those who come later which process it serves.
void NoteParentInLock(const std::filesystem::path& data_dir, pid_t parent);

}  // namespace rbm::server
