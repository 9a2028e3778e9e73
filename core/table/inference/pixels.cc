#include "core/table/inference/pixels.h"

namespace rbm {
namespace {

bool IsPixel(const Candidate& one) {
  return !one.asked_by_name || (one.asked != ColumnType::kId && one.asked != ColumnType::kIgnored);
}

}  // namespace

bool ArePixels(const ImageShape& image, const std::vector<Candidate>& candidates) {
  return !image.empty() && image.Holds(std::ranges::count_if(candidates, IsPixel));
}

float GivePixelsOneType(std::optional<float> scale, std::vector<Candidate>& candidates) {
  // Pictures of so few shades use them all. Others are taken for bytes, since later ones may be
  // brighter than any so far.
  constexpr double kMostFewShades = 16;
  constexpr double kWhiteByte = 255;
  double low = 0;
  double high = 1;
  bool whole = true;
  for (const Candidate& one : candidates) {
    if (!IsPixel(one) || one.cells() == 0) continue;
    if (one.asked || one.seen.texts() != 0) return scale.value_or(1);
    low = std::min<double>(low, one.seen.low());
    high = std::max<double>(high, one.seen.high());
    whole &= one.seen.whole();
  }
  const bool shades = scale || (low == 0 && high <= (whole ? kWhiteByte : 1));
  for (Candidate& one : candidates) {
    if (IsPixel(one)) one.asked = shades ? ColumnType::kBinary : ColumnType::kGaussian;
  }
  if (scale || !shades) return scale.value_or(1);
  return static_cast<float>(high <= kMostFewShades ? high : kWhiteByte);
}

void StandardizeByChannel(const ImageShape& image, std::vector<Candidate>& candidates) {
  std::vector<std::vector<Candidate*>> channels(image.channels);
  for (size_t index = 0; Candidate & one : candidates) {
    if (!IsPixel(one)) continue;
    if (one.column.type == ColumnType::kGaussian) channels[image.ChannelAt(index)].push_back(&one);
    ++index;
  }
  for (const std::vector<Candidate*>& pixels : channels) {
    double count = 0;
    double sum = 0;
    for (const Candidate* one : pixels) {
      count += one->seen.numbers();
      sum += one->seen.numbers() * one->seen.Mean();
    }
    double squares = 0;
    for (const Candidate* one : pixels) {
      squares += one->seen.numbers() *
                 (std::pow(one->seen.Mean() - sum / count, 2) + std::pow(one->seen.Deviation(), 2));
    }
    if (!(squares > 0)) continue;
    for (Candidate* one : pixels) {
      one->column.mean = sum / count;
      one->column.deviation = std::sqrt(squares / count);
    }
  }
}

}  // namespace rbm
