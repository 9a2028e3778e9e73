#pragma once

#include <vector>

#include "core/layers/rbm.h"

namespace rbm {

// The log-likelihood's gradient: statistics of the data less those of the model's samples.
struct Gradient {
  Gradient() = default;
  Gradient(size_t visible_units, size_t hidden_units)
      : weights(visible_units, hidden_units),
        visible(visible_units),
        precision(visible_units),
        hidden(hidden_units),
        hidden_data_mean(hidden_units) {}

  Matrix weights;
  std::vector<float> visible;
  // Of the visible units. Only computed from rows of floats.
  std::vector<float> precision;
  std::vector<float> hidden;
  // The data's term of `hidden`.
  std::vector<float> hidden_data_mean;
  // The same of `visible`, where the data's means move as the model learns. Otherwise empty.
  std::vector<float> visible_data_mean;
};

// The first `data_rows` of `visible` are data and the rest samples; each term is a mean over its
// own rows. `hidden` holds the hidden means for all of them, and is used up.
void ComputeGradient(RowsView visible, size_t data_rows, Matrix& hidden, Gradient& gradient,
                     const Execution& execution = {});

std::vector<float> ColumnMeans(ConstMatrixView rows);

}  // namespace rbm
