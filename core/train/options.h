#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "core/layers/units/unit_type.h"

namespace rbm {

// Where the samples that stand for the model come from: contrastive divergence, persistent chains,
// parallel tempering or trajectory tempering. These numbers, and the optimizers', are those of the
// API.
enum class Sampler { kCd = 1, kPcd = 2, kPt = 3, kPtt = 4 };

enum class Optimizer {
  // Centred gradients, each divided by its recent root mean square.
  kRmsProp = 1,
  // The plain gradient, with momentum.
  kSgd = 2,
};

// What a user asked for. Whatever is unset follows from the data. docs/training.md describes them,
// and core/model/option_table.cc has each one's name, range and help.
struct TrainingOptions {
  // A name from docs/kinds.md.
  std::string kind{};
  std::optional<size_t> hidden_units{};
  // Lowest first, instead of `hidden_units`.
  std::vector<size_t> hidden_layers{};
  bool auto_hidden = false;
  std::optional<UnitType> hidden_type{};
  // The sides of a convolutional model's filters, and of its pooling blocks.
  std::optional<size_t> filter{};
  std::optional<size_t> pool{};
  std::optional<size_t> epochs{};
  std::optional<float> effort{};
  std::optional<float> valid_fraction{};
  std::optional<size_t> batch_size{};
  std::optional<float> learning_rate{};
  std::optional<Sampler> sampler{};
  std::optional<size_t> gibbs_steps{};
  std::optional<size_t> chains{};
  std::optional<size_t> temperatures{};
  std::optional<Optimizer> optimizer{};
  std::optional<float> momentum{};
  std::optional<float> weight_decay{};
  std::optional<float> l1{};
  std::optional<float> sparsity_target{};
  uint64_t seed = 0;
};

}  // namespace rbm
