#pragma once

#include "core/kinds/machine.h"
#include "core/table/ratings_table.h"
#include "core/table/row_encoder.h"

namespace rbm {

// A feed-forward network that predicts labels from rows, and began as the machine's upward pass. If
// the machine shares filters, it is one layer that predicts them from the features.
struct Classifier {
  // Empty if the model was trained without.
  std::vector<std::string> labels{};
  std::vector<Dense> network{};
};

// All that is known of a table: how its columns become units, a machine over those units, and
// perhaps a classifier. It is a value that holds no generator, chains or scratch memory, and copies
// share the machine.
struct Model {
  std::shared_ptr<const Machine> machine;
  Columns columns{};
  // Evenly spaced quantiles of the training rows' anomaly scores. Empty if they are not known.
  std::vector<float> energy_quantiles{};
  Classifier classifier{};
  // A row whose cells go together better than this is none the less strange for it. See
  // anomalies.h.
  std::optional<float> usual_misfit{};
  // Null unless it is a model of ratings. Then it finds the columns by their names.
  std::shared_ptr<const Ids> items{};

  const Layer& visible() const { return machine->visible(); }
  const Layer& hidden(size_t layer = 0) const { return machine->hidden(layer); }
  const std::vector<std::string>& labels() const { return classifier.labels; }
  // The most units that one row needs at once.
  size_t Width() const;
  // The machine's, its clusters' and the classifier's. They are borrowed.
  std::vector<NamedTensor> Tensors() const;
};

// The units of the columns, without biases. `units` counts only if the list is empty. Throws if the
// columns cannot describe a table.
Layer LayerOf(const Columns& columns, size_t units);

}  // namespace rbm
