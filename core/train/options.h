#pragma once

#include <optional>

#include "core/model/layer.h"
#include "core/train/settings.h"

namespace rbm {

// What a user asked for. Whatever is unset follows from the data.
struct TrainingOptions {
  std::optional<size_t> hidden_units{};
  bool auto_hidden = false;
  std::optional<UnitType> hidden_type{};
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

// Throws if an option is outside its limits, or at odds with another.
void CheckOptions(const TrainingOptions& options);

// Throws if the options ask for another hidden layer than that of the model whose training goes on.
void CheckSameHidden(const TrainingOptions& options, const Layer& hidden);

}  // namespace rbm
