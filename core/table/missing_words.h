#pragma once

#include <array>

#include "core/table/cells.h"

namespace rbm {

// Decides whether the words such as NA in one column are missing cells or values. They are values
// only among codes of their own shape, as NA is among EU and AS.
class MissingWords {
 public:
  struct Verdict {
    // These may include words that the column did not have.
    std::vector<std::string> values;
    // Those that it had, and that are missing cells.
    std::vector<std::string> missing;
  };

  // Takes each cell of the column that is no number.
  void Add(const Cell& cell);

  // `asked` are values in any case, and so is every word if the column's categories are `declared`.
  Verdict Decide(std::span<const std::string> asked, bool declared) const;

 private:
  // The words that could be codes, as for North America, sodium, Nauruan and an airport.
  static constexpr std::array<std::string_view, 4> kCodeLike{"NA", "Na", "na", "NAN"};

  bool IsAmongItsLike(size_t word) const;

  std::vector<std::string> seen_;
  // These count the other texts.
  size_t texts_ = 0;
  std::array<size_t, kCodeLike.size()> of_same_shape_{};
  bool all_short_capitals_ = true;
  bool all_genotypes_ = true;
};

// The cell as a category sees it, given the words that are values in its column.
Cell AsValue(Cell cell, std::span<const std::string> values);

}  // namespace rbm
