#pragma once

#include "core/table/cells.h"

namespace rbm {

// Finds a cell in a list of categories or labels. The very same text counts first, then text that
// looks the same, and then another spelling of a number, unless two in the list share that number.
class CategoryIndex {
 public:
  CategoryIndex() = default;
  explicit CategoryIndex(std::span<const std::string> categories);

  // A word such as NA is found only if the list has it.
  std::optional<size_t> Find(const Cell& cell) const;

 private:
  std::optional<size_t> PlaceOf(std::string_view text) const;

  TextMap<size_t> places_;
};

}  // namespace rbm
