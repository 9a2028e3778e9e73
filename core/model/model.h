#pragma once

#include <array>
#include <vector>

#include "core/model/bm.h"
#include "core/model/columns.h"
#include "core/model/dbm.h"

namespace rbm {

// The numbers are those of the API.
enum class ModelKind { kRbm = 1, kDbn = 2, kAutoencoder = 3, kDbm = 4, kBm = 5 };
inline constexpr std::array<std::string_view, 6> kKindNames{"",    "rbm", "dbn", "autoencoder",
                                                            "dbm", "bm"};
constexpr std::string_view NameOf(ModelKind kind) {
  return kKindNames.at(static_cast<size_t>(kind));
}

// The parameters of any kind of model, and what it knows of its data.
struct Model {
  // The lowest RBM. An autoencoder keeps its pretrained one, to infer missing values. A bm has
  // none.
  Rbm rbm;
  Columns columns{};
  // The visible units' means in training, kept off 0 and 1. Empty if they are not known.
  std::vector<float> base_means{};
  // Evenly spaced quantiles of the training rows' free energy. Empty if they are not known.
  std::vector<float> energy_quantiles{};

  ModelKind kind = ModelKind::kRbm;
  // Of a DBN or DBM: the RBMs above the lowest, and each hidden layer's means in training.
  std::vector<Rbm> upper{};
  Levels hidden_means{};
  // Feed-forward layers: an autoencoder's encoder and then its decoder, or the copy of another
  // kind's layers that was fine-tuned to predict `labels`.
  std::vector<Rbm> network{};
  std::vector<std::string> labels{};
  Bm bm{};

  const Layer& visible() const { return kind == ModelKind::kBm ? bm.visible : rbm.visible; }
  // The RBMs that lead from the rows to the features: an autoencoder's encoder. Not for a bm.
  Stack stack() const;
  // The number of hidden layers.
  size_t depth() const;
  // Counted from 1, with 0 for the top. Throws if there is no such layer.
  const Layer& hidden(size_t layer = 0) const;
  // `base_means`, then `hidden_means`.
  Levels TypicalMeans() const;

  // [hidden unit, visible unit] for the first hidden layer. For a bm, every unit has a row.
  Matrix Filters() const;
  // All that it holds.
  Stack AllRbms() const;
  // The most units that one row needs at once.
  size_t Width() const;

  bool operator==(const Model&) const = default;
};

}  // namespace rbm
