#pragma once

#include "core/layers/layer.h"

namespace rbm {

// The populations of some rows: a few dozen clusters, each with its share. Gibbs chains do not
// cross between well-separated populations, so they have to start in all of them. A cluster is a
// mean of many rows, and never one row.
struct Mixture {
  // [cluster, unit]. Those of discrete units are kept off 0 and 1.
  Matrix means{};
  // They sum to 1.
  std::vector<float> shares{};
  // Of each unit within the clusters. Empty if all units are discrete.
  std::vector<float> variances{};

  size_t size() const { return shares.size(); }
  bool empty() const { return shares.empty(); }
  bool operator==(const Mixture&) const = default;
};

inline constexpr size_t kMostClusters = 32;

// Several distributions of independent units over one layer, which differ in their fields alone.
class Components {
 public:
  // `fields` is [component, unit]. The layer gives the units' types and precisions.
  Components(Layer layer, Matrix fields);
  // Those with the clusters' means and variances.
  Components(const Layer& types, const Mixture& mixture);

  size_t size() const { return fields_.rows(); }
  // It has no biases.
  const Layer& layer() const { return layer_; }
  std::span<const float> field(size_t component) const { return fields_.row(component); }

  // [row, component]: the log-probability of whole rows, but for a term that all components share.
  Matrix Scores(RowsView rows, const Execution& execution = {}) const;
  // Of a single row's known values.
  double LogProbability(size_t component, RowsView row) const {
    return layer_.LogWeight(field(component), row, 0) + minus_log_normalizers_[component];
  }
  // Row r is drawn from component `chosen[r]`, with the key and first row of `draw`.
  void Draw(std::span<const uint32_t> chosen, const Outputs& draw) const;

 private:
  Layer layer_;
  Matrix fields_;
  Matrix transposed_;
  std::vector<float> minus_log_normalizers_;
};

// The cluster that each row most probably belongs to, given its Scores().
std::vector<uint32_t> Assign(const Matrix& scores, std::span<const float> shares);

// Independent draws. Row r depends on the key and on `first_row + r` alone.
States DrawFromMixture(const Components& clusters, std::span<const float> shares, size_t count,
                       RandomKey key, size_t first_row = 0);

}  // namespace rbm
