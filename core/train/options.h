#pragma once

#include <optional>

#include "core/model/model.h"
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
  std::optional<ModelKind> kind{};
  // Lowest first, instead of `hidden_units`.
  std::vector<size_t> hidden_layers{};
};

// Throws if an option is outside its limits, or at odds with another.
void CheckOptions(const TrainingOptions& options);

// Throws if the options ask for another hidden layer than that of the model whose training goes on.
void CheckSameHidden(const TrainingOptions& options, const Layer& hidden);

// The same for the kind and all layers of a model.
void CheckSameLayers(const TrainingOptions& options, const Model& model);

// Throws unless the model can learn from a stream of rows, as the options ask.
void CheckOnline(const TrainingOptions& options, const Model& model);

}  // namespace rbm
