#pragma once

// Filters that slide over a picture need all its pixels to be of one type and on one scale.

#include "core/table/inference/candidate.h"

namespace rbm {

// Whether the columns are the picture's pixels, apart from those that the user has set aside.
bool ArePixels(const ImageShape& image, const std::vector<Candidate>& candidates);

// Asks for one type for all pixels of numbers: probabilities if they lie between 0 and a white that
// can be told, and otherwise Gaussian units. Returns that white, or 1.
float GivePixelsOneType(std::optional<float> scale, std::vector<Candidate>& candidates);

// Gives each Gaussian pixel the mean and the deviation of its whole channel.
void StandardizeByChannel(const ImageShape& image, std::vector<Candidate>& candidates);

}  // namespace rbm
