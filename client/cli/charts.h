#pragma once

// The charts of a report, as SVG. Training rows are blue, and what is set beside them is orange.

#include "client/cli/html.h"

namespace rbm::cli {

// The summary has at least one checkpoint.
std::string LearningCurves(const v1::TrainingSummary& training);

// Each row of both is a point.
std::string Scatter(const Matrix& rows, const Matrix& samples);

// Two bars for each label, which is plain text. `width` is in the units of the text, 13 to a line.
std::string PairedBars(const std::vector<std::string>& labels, std::span<const double> of_rows,
                       std::span<const double> of_samples, double width);

}  // namespace rbm::cli
