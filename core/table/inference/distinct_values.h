#pragma once

#include <cstdint>
#include <string>
#include <unordered_map>
#include <vector>

#include "core/table/cells.h"

namespace rbm {

// Counts the different values of a column. It knows them by their hashes, since most columns of
// long or ever new texts end up ignored, and holds a value's text only on request. Past its limit
// it forgets the rarest values, as the summary of Misra and Gries does, and its counts may then be
// low by the cells over the limit.
class DistinctValues {
 public:
  explicit DistinctValues(size_t limit) : limit_(limit) {}

  // These two return the bytes of memory that the value has taken. The second gives a value that
  // is counted already its text, if it lacks that.
  size_t Add(const Cell& cell, bool keep_text);
  size_t Spell(const Cell& cell);

  // A value may be counted again once it has been forgotten.
  size_t count() const { return count_; }
  bool repeats() const { return repeats_; }
  // The cells that have a value which at least so many have.
  size_t CellsOfCommonValues(size_t fewest) const;
  // Forgets the others. Returns how many values are left.
  size_t KeepCommonValues(size_t fewest);

  // These are of the values that it has not forgotten.
  size_t text_bytes() const;
  bool has_all_text() const;
  // Each in its first spelling. Numbers come first, by value.
  std::vector<std::string> Sorted() const;

 private:
  struct Value {
    uint64_t hash;
    uint32_t cells;
    uint32_t bytes;
  };

  size_t limit_;
  size_t count_ = 0;
  bool repeats_ = false;
  // By rising hash.
  std::vector<Value> values_;
  std::unordered_map<uint64_t, std::string> texts_;
};

}  // namespace rbm
