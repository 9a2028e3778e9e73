#include "core/train/data/row_set.h"

#include <cmath>
#include <numeric>

#include "core/base/eigen.h"
#include "core/evaluate/missing.h"
#include "core/train/data/masked_rows.h"

namespace rbm {

RowSet::RowSet(RowsView table, const Layer& layer, std::span<const int32_t> labels)
    : table_(table),
      layer_(&layer),
      has_probabilities_(HasProbabilities(layer, table)),
      members_(table.rows()),
      labels_(labels),
      table_layer_(&layer) {
  std::iota(members_.begin(), members_.end(), 0);
  Matrix scratch;
  for (const uint32_t member : members_)
    share_with_holes_ += HasHoles(Row(member, scratch)) ? 1.0 / members_.size() : 0;
  has_holes_ = table_has_holes_ = share_with_holes_ > 0;
}

RowsView RowSet::Row(size_t member, Matrix& scratch) const {
  if (table_.cols() == table_layer_->size()) return table_.Slice(member, 1);
  return Unmasked(table_.bits(), member, table_layer_->size(), scratch);
}

RowSet RowSet::Lifted(const Layer& layer, Lift lift) const {
  RowSet lifted = *this;
  lifted.layer_ = &layer;
  lifted.has_holes_ = false;
  lifted.lift_ = std::move(lift);
  return lifted;
}

RowSet RowSet::Labelled() const {
  RowSet labelled = *this;
  std::erase_if(labelled.members_,
                [&](uint32_t member) { return labels_.empty() || labels_[member] < 0; });
  return labelled;
}

RowSet RowSet::SplitOff(size_t count) {
  std::vector<uint32_t> kept = std::move(members_);
  members_.assign(kept.end() - count, kept.end());
  RowSet rest = *this;
  kept.resize(kept.size() - count);
  members_ = std::move(kept);
  return rest;
}

void RowSet::Draw(size_t first, RandomKey key, StatesView out) const {
  key = key.With(Purpose::kBinarize);
  States unlifted(lift_ ? out.rows() : 0, table_layer_->size(),
                  table_layer_->discrete() && !table_has_holes_);
  const StatesView drawn = lift_ ? unlifted.view() : out;
  Matrix scratch;
  for (size_t r = 0; r < out.rows(); ++r) {
    const uint32_t member = members_[first + r];
    table_layer_->DrawProbabilities(Row(member, scratch), key.With(member), drawn.Slice(r, 1));
  }
  if (lift_) CopyRows(lift_(drawn, key.With(Purpose::kLayers).With(first)).view(), out);
}

Matrix RowSet::Values(size_t first, size_t count) const {
  Matrix values(count, cols());
  Matrix scratch;
  for (size_t r = 0; r < count; ++r)
    CopyRows(Row(members_[first + r], scratch), values.view().Slice(r, 1));
  return values;
}

States RowSet::DrawSample(size_t at_most, RandomKey key, size_t most_with_holes) const {
  if (size() == 0) return {};
  RowSet rows = *this;
  if (size() > at_most || (has_holes_ && size() > most_with_holes)) rows.Shuffle(key);
  size_t drawn = 0;
  size_t with_holes = 0;
  for (Matrix scratch; drawn < std::min(at_most, size()) && with_holes < most_with_holes; ++drawn)
    with_holes += has_holes_ && HasHoles(Row(rows.members_[drawn], scratch)) ? 1 : 0;
  States sample = with_holes == 0 ? layer_->MakeStates(drawn) : MakeStates(drawn);
  ForEachBlock(sample.rows(), RowsPerBlock(table_layer_->size()), [&](size_t first, size_t count) {
    rows.Draw(first, key, sample.view().Slice(first, count));
  });
  return sample;
}

std::vector<float> RowSet::Means() const {
  MeanCounter counter(cols());
  if (lift_) {
    constexpr size_t kEnoughRows = 5000;
    counter.Add(DrawSample(kEnoughRows, {}).view());
  } else {
    Matrix scratch;
    for (const uint32_t member : members_) counter.Add(Row(member, scratch));
  }
  return counter.Means(*layer_);
}

void MeanCounter::Add(RowsView added) {
  rows += added.rows();
  for (size_t r = 0; r < added.rows(); ++r) {
    if (added.packed()) {
      ForEachOne(added.bits().row(r), [&](size_t unit) { sums[unit] += 1; });
      continue;
    }
    for (size_t unit = 0; const float value : added.floats().row(r)) {
      if (std::isnan(value)) {
        ++holes[unit++];
      } else {
        sums[unit++] += value;
      }
    }
  }
}

std::vector<float> MeanCounter::Means(const Layer& layer) const {
  constexpr double kClosest = 1e-6;  // A float cannot come much closer to 1.
  std::vector<float> means(sums.size());
  for (const Group& group : layer.AllGroups()) {
    // Half a row is added to each value that a variable can take.
    const double added = 0.5 * (group.one_hot() ? group.levels() : 2);
    for (size_t u = group.first; u < group.first + group.size; ++u) {
      const auto known = static_cast<double>(rows - holes[u]);
      means[u] = static_cast<float>(
          group.discrete() ? std::clamp((sums[u] + 0.5) / (known + added), kClosest, 1 - kClosest)
                           : sums[u] / (known + 1));
    }
    // Units with different holes are counted over different rows.
    auto own = AsArray(std::span(means).subspan(group.first, group.size));
    const float excess = group.one_hot() ? std::accumulate(own.begin(), own.end(), 0.0F) : 0;
    if (excess > 1.001F) own /= excess * (group.math->may_be_off ? 1.001F : 1);
  }
  return means;
}

}  // namespace rbm
