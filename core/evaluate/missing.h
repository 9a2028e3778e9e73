#pragma once

// Inference from rows that have holes. Where the holes of a row have few joint states, these are
// summed exactly; otherwise clamped chains estimate the same quantities.

#include <optional>

#include "core/sample/mixture.h"
#include "core/sample/tempered.h"

namespace rbm {

// One row for each row that is given. Those that are left empty are not computed.
struct Marginals {
  MatrixView hidden_means{};
  // The row with its holes filled: by their means, and by one joint draw.
  MatrixView expectations{};
  MatrixView draws{};
  // With the holes summed out.
  std::span<double> free_energies{};

  // Row r draws with `key.With(first_row + r)`. Without a key, all rows use the same numbers, so a
  // row's result depends on the row alone.
  std::optional<RandomKey> key{};
  size_t first_row = 0;
};

inline RandomKey KeyOfRow(std::optional<RandomKey> key, size_t row) {
  return key ? key->With(row) : RandomKey(0);
}

// Rows without holes are fine too. Chains start in the clusters, or if there are none, at the base.
void Marginalize(const TemperedRbm& path, const Mixture& clusters, RowsView rows,
                 const Marginals& outputs, const Execution& execution = {});

// Draws the rows' probabilities as bits, keyed as for Marginals. Holes stay.
States Binarize(const Layer& layer, RowsView rows, std::optional<RandomKey> key, size_t first_row);

// Whether a discrete unit has a value between 0 and 1.
bool HasProbabilities(const Layer& layer, RowsView rows);

}  // namespace rbm
