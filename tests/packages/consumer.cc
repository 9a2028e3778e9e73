// Trains with the core alone, and succeeds if two patterns get different features.

#include <cmath>

#include "core/io/model_file.h"
#include "core/train/trainer.h"

int main() {
  rbm::Matrix rows(100, 2);
  for (size_t r = 0; r < rows.rows(); ++r) rows(r, r % 2) = 1;
  const rbm::Layer visible = rbm::UniformLayer(rbm::UnitType::kBinary, 2);
  const rbm::TrainedModel trained =
      rbm::Train({.train = {rows.view(), visible}, .options = {.hidden_units = 1}},
                 [](const rbm::TrainingProgress& /*progress*/) {});
  const rbm::Model model = rbm::ParseModel(rbm::SerializeModel(trained.model, "")).model;
  rbm::Matrix features(100, 1);
  rbm::Infer(model.rbm, rbm::Side::kHidden, rows.view(), {.means = features.view()});
  return std::abs(features(0, 0) - features(1, 0)) > 0.5 ? 0 : 1;
}
