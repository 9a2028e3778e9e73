#include "core/sample/undirected_part.h"

#include <numeric>

#include "core/model/mean_field.h"

namespace rbm {

Layer BaseLayer(const Model& model) {
  if (!model.base_means.empty()) return LayerWithMeans(model.rbm.visible, model.base_means);
  // Each unit's field when every hidden unit is half on, kept from freezing.
  constexpr float kStrongest = 4;
  Layer base = model.rbm.visible;
  for (size_t i = 0; i < base.size(); ++i) {
    const std::span<const float> weights = model.rbm.weights.row(i);
    const float field = base.bias[i] + std::accumulate(weights.begin(), weights.end(), 0.0F) / 2;
    base.bias[i] = std::clamp(field, -kStrongest, kStrongest);
  }
  return base;
}

void RequireDistribution(const Model& model, std::string_view result) {
  if (model.kind != ModelKind::kAutoencoder) return;
  Fail(ErrorKind::kFailedPrecondition,
       "an autoencoder is no distribution over rows, so it has no {}; use a dbn or a dbm", result);
}

UndirectedPart::UndirectedPart(const Model& model)
    : model_(model), directed_(model.stack()), rbm_(directed_.back()) {
  directed_.pop_back();
  if (model.upper.empty()) {
    base_ = BaseLayer(model);
  } else if (model.kind == ModelKind::kDbn) {
    base_ = LayerWithMeans(rbm_->visible, model.hidden_means[directed_.size() - 1]);
  } else {
    directed_.clear();
    joined_ = Join(model.stack());
    rbm_ = &joined_;
    base_ = LayerWithMeans(joined_.visible, JoinLevels(model.TypicalMeans(), Side::kVisible));
  }
}

States UndirectedPart::Lift(RowsView rows, ChainStreams streams, const Execution& execution) const {
  if (model_.upper.empty()) return States(rows);
  streams = streams.With(Purpose::kLayers);
  States lifted = rbm_->visible.MakeStates(rows.rows());
  if (!directed_.empty()) {
    Pass(directed_, Side::kHidden, rows, streams.Draw(Side::kHidden, 0, lifted.view()), execution);
    return lifted;
  }
  const Matrix means =
      MeanField(model_.stack(), model_.TypicalMeans(), rows, {}, MeanField::kSweeps, execution)
          .Joined(Side::kVisible);
  for (size_t r = 0; r < rows.rows(); ++r) {
    rbm_->visible.DrawProbabilities(means.view().Slice(r, 1),
                                    streams.key.With(streams.first_chain + r),
                                    lifted.view().Slice(r, 1));
  }
  return lifted;
}

void UndirectedPart::Lower(RowsView own_states, ConstMatrixView own_means, ChainStreams streams,
                           StatesView states, MatrixView means, const Execution& execution) const {
  if (directed_.empty()) {
    CopyRows(ToMatrix(own_states).view().Columns(0, states.cols()), states);
    if (!means.empty()) CopyRows(own_means.Columns(0, means.cols), means);
    return;
  }
  streams = streams.With(Purpose::kLayers);
  States above(own_states);
  for (size_t level = directed_.size(); level-- > 0;) {
    States below = directed_[level]->visible.MakeStates(states.rows());
    Outputs down = streams.Draw(Side::kVisible, level, level == 0 ? states : below.view());
    if (level == 0) down.means = means;
    Infer(*directed_[level], Side::kVisible, above.view(), down, execution);
    above = std::move(below);
  }
}

}  // namespace rbm
