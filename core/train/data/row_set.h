#pragma once

#include <cstdint>
#include <functional>
#include <span>
#include <vector>

#include "core/layers/layer.h"

namespace rbm {

// Some of the rows of a table of unit values, in some order: the training rows, the validation
// rows, or one epoch's shuffle. It holds only their numbers, and borrows the table and the layer.
class RowSet {
 public:
  RowSet() = default;
  // All of the rows, which may be masked ones. `labels` is borrowed too, and is empty or as from
  // EncodeLabels().
  RowSet(RowsView table, const Layer& layer, std::span<const int32_t> labels = {});

  using Lift = std::function<States(RowsView drawn, RandomKey key)>;
  // The same rows, each drawn and then turned into states of another layer.
  RowSet Lifted(const Layer& layer, Lift lift) const;
  // Those that have a label.
  RowSet Labelled() const;

  size_t size() const { return members_.size(); }
  size_t cols() const { return layer_ == nullptr ? 0 : layer_->size(); }
  // The types of the units. Its parameters mean nothing.
  const Layer& layer() const { return *layer_; }
  // These three are of the whole table.
  bool has_holes() const { return has_holes_; }
  double share_with_holes() const { return has_holes_ ? share_with_holes_ : 0; }
  bool has_probabilities() const { return has_probabilities_; }

  void Shuffle(RandomKey key) { rbm::Shuffle(members_, key); }
  // Moves the last `count` rows to a set of their own.
  RowSet SplitOff(size_t count);

  // Room for Draw(): packed, if the layer is discrete and there are no holes.
  States MakeStates(size_t rows) const { return {rows, cols(), layer_->discrete() && !has_holes_}; }
  // Fills `out` from the rows at `first` onwards, drawing probabilities as bits. The draws depend
  // on the key and on where a row stands in the table. Holes stay.
  void Draw(size_t first, RandomKey key, StatesView out) const;
  // Files are often sorted, so if not all rows are drawn, random ones are.
  // The sample ends early once so many of its rows have holes.
  States DrawSample(size_t at_most, RandomKey key, size_t most_with_holes = SIZE_MAX) const;
  // These two are not for lifted rows. Probabilities stay as they are.
  Matrix Values(size_t first, size_t count) const;
  int32_t LabelAt(size_t index) const { return labels_[members_[index]]; }

  // As for MeanCounter.
  std::vector<float> Means() const;

 private:
  // Valid until `scratch` is used again.
  RowsView Row(size_t member, Matrix& scratch) const;

  RowsView table_;
  const Layer* layer_ = nullptr;
  bool has_holes_ = false;
  double share_with_holes_ = 0;
  bool has_probabilities_ = false;
  std::vector<uint32_t> members_;
  std::span<const int32_t> labels_;
  // Of the table's own units, if the rows are lifted.
  const Layer* table_layer_ = nullptr;
  bool table_has_holes_ = false;
  Lift lift_;
};

// The mean of each unit's known values.
struct MeanCounter {
  explicit MeanCounter(size_t units = 0) : sums(units), holes(units) {}

  void Add(RowsView added);
  // Those of discrete units are pulled off 0 and 1 by half a row of each value: a column that is
  // constant so far may yet vary, and its bias must stay finite.
  std::vector<float> Means(const Layer& layer) const;

  size_t rows = 0;
  std::vector<double> sums;
  std::vector<uint64_t> holes;
};

}  // namespace rbm
