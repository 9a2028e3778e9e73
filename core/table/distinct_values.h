#pragma once

#include <string>
#include <vector>

#include "core/table/cells.h"

namespace rbm {

// Counts the different values of a column, up to a limit. It knows them by their hashes, since most
// columns of long or ever new texts end up ignored, and holds a value's text only on request.
class DistinctValues {
 public:
  explicit DistinctValues(size_t limit) : limit_(limit) {}

  // Returns the bytes of memory that the value has taken.
  size_t Add(const Cell& cell, bool keep_text);

  // One past the limit if there are more.
  size_t count() const { return count_; }
  bool repeats() const { return repeats_; }
  // Of one spelling of each value.
  size_t text_bytes() const { return text_bytes_; }
  bool has_all_text() const { return spellings_.size() == count_; }
  // Each in its first spelling. Numbers come first, by value.
  std::vector<std::string> Sorted() const;

 private:
  size_t limit_;
  size_t count_ = 0;
  size_t text_bytes_ = 0;
  bool repeats_ = false;
  // Rising.
  std::vector<size_t> hashes_;
  std::vector<std::string> spellings_;
};

}  // namespace rbm
