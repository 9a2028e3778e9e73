#pragma once

#include <optional>
#include <vector>

#include "core/evaluate/diagnosis.h"
#include "core/train/options.h"

namespace rbm {

// A point of a learning curve. Likelihoods are quick estimates, in mean nats a row.
struct CurvePoint {
  size_t updates = 0;
  double epochs = 0;
  double train_log_likelihood = 0;
  std::optional<double> valid_log_likelihood{};
  // Differences between points that are smaller than this may be noise.
  double uncertainty = 0;
  // How far the likelihood would rise if each mode of the model had the weight that it has in the
  // data. Chains that do not move between modes leave these weights wrong.
  double mode_error = 0;
  // In fine-tuning: the share of wrong labels, or the squared error of a reconstructed row.
  std::optional<double> valid_error{};

  // What points and runs are compared by.
  double score() const { return valid_log_likelihood.value_or(train_log_likelihood); }
};

// A run that was compared with others.
struct Trial {
  size_t hidden_units = 0;
  float weight_decay = 0;
  double valid_log_likelihood = 0;
  Sampler sampler = Sampler::kPcd;
};

// Of a model of ratings. The scores are those of held-out ratings, and unset if there are none.
struct RatingsSummary {
  size_t people = 0;
  std::optional<double> rmse{};
  std::optional<double> rmse_of_item_means{};
  // The share of a person's ten best recommendations that they turn out to like.
  std::optional<double> precision{};
  std::optional<double> precision_of_popularity{};
};

// Of one stage of training.
struct TrainingSummary {
  // May be empty if there is no other.
  std::string stage;
  // The likelihoods are those of the rows, and not of a layer's states or of labels.
  bool of_rows = true;
  // With the defaults filled in.
  TrainingOptions options;
  size_t train_rows = 0;
  size_t valid_rows = 0;
  size_t updates = 0;
  bool binarized = false;
  std::vector<Trial> trials;
  std::vector<CurvePoint> curve;
  std::optional<CurvePoint> chosen;
  // As in a CurvePoint, but of the result, if it was measured there. It is not stored.
  std::optional<double> mode_error;
  std::vector<Diagnosis> diagnoses;
  std::vector<float> swap_rates;
  std::vector<TrainingSummary> earlier_stages;
  std::optional<RatingsSummary> ratings;
};

}  // namespace rbm
