#pragma once

#include <cstddef>

namespace rbm::wire {

inline constexpr int kMaxMessageBytes = 64 << 20;

// What a reply's cells may take, leaving room for its other fields.
inline constexpr size_t kMaxReplyBytes = kMaxMessageBytes - (1 << 20);

// Of a coded matrix: its distinct texts, and the bytes of all its cells' texts.
inline constexpr size_t kMaxWords = size_t{1} << 18;
inline constexpr size_t kMaxSpelledBytes = size_t{256} << 20;

// The size of the pieces in which files and tables are streamed.
inline constexpr size_t kChunkBytes = 1 << 20;

}  // namespace rbm::wire
