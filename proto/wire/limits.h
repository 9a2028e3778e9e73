#pragma once

#include <cstddef>

namespace rbm::wire {

inline constexpr int kMaxMessageBytes = 64 << 20;

// What a reply's cells may take, leaving room for its other fields.
inline constexpr size_t kMaxReplyBytes = kMaxMessageBytes - (1 << 20);

// The size of the pieces in which files and tables are streamed.
inline constexpr size_t kChunkBytes = 1 << 20;

}  // namespace rbm::wire
