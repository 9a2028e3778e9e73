#include "core/train/data/communicator.h"

#include "core/base/eigen.h"
#include "core/base/random.h"

namespace rbm {

size_t Communicator::Total(size_t own) const {
  auto total = static_cast<double>(own);
  Sum(std::span(&total, 1));
  return static_cast<size_t>(total);
}

std::vector<float> Communicator::Mean(std::vector<float> own) const {
  Sum(own);
  AsArray(own) /= static_cast<float>(size());
  return own;
}

std::vector<size_t> Communicator::OfFirst(const std::vector<size_t>& own) const {
  std::vector<double> values(Total(rank() == 0 ? own.size() : 0));
  if (rank() == 0) std::ranges::copy(own, values.begin());
  Sum(values);
  return {values.begin(), values.end()};
}

void Communicator::Average(std::span<const std::span<float>> parts,
                           std::vector<float>& buffer) const {
  buffer.clear();
  for (const std::span<float> part : parts) buffer.insert(buffer.end(), part.begin(), part.end());
  Sum(buffer);
  for (size_t first = 0; const std::span<float> part : parts) {
    AsArray(part) = AsArray(std::span(buffer).subspan(first, part.size())) * (1.0F / size());
    first += part.size();
  }
}

Settings Communicator::ShareOf(Settings whole) const {
  if (size() == 1) return whole;
  whole.batch_size = CeilDiv(whole.batch_size, size());
  if (whole.chains) whole.chains->count = CeilDiv(whole.chains->count, size());
  whole.seed = RandomKey(whole.seed).With(Purpose::kProcess).With(rank()).bits();
  return whole;
}

const Communicator& Alone() {
  static const Communicator alone;
  return alone;
}

}  // namespace rbm
