#include "core/kinds/dbm/dbm_machine.h"

#include "core/evaluate/exact.h"
#include "core/train/tuning.h"

namespace rbm {

void DbmMachine::Decode(size_t layer, RowsView hidden, MatrixView means,
                        const Execution& execution) const {
  if (layer == 1)
    return Infer(layers_.rbms[0], Side::kVisible, hidden, {.means = means}, execution);
  const Matrix unknown = AmongHoles(ConstMatrixView{.rows = hidden.rows()}, 0, means.cols);
  const MeanField field(Lowest(layers_.stack(), layer), layers_.means, unknown.view(), hidden,
                        MeanField::kSweeps, execution);
  CopyRows(field.means(0), means);
}

void DbmMachine::Complete(RowsView rows, const Marginals& outputs,
                          const Execution& execution) const {
  // Joining the layers is dear, and whole rows do without it.
  const UndirectedPart part = HasHoles(rows) ? Undirected({}) : UndirectedPart();
  const Mixture joined = HasHoles(rows) ? JoinedClusters() : Mixture();
  CompleteAmongHoles(rows, part.base.size(), outputs, execution,
                     [&](const auto&... wide) { Marginalize(part.path(), joined, wide...); });
}

Mixture DbmMachine::JoinedClusters() const {
  if (clusters().empty()) return {};
  // No unit may be certain, or a chain could not leave a cluster that fits it badly.
  constexpr float kLeastChance = 0.02F;
  Mixture joined = clusters();
  joined.means = Settle(clusters().means.view(), {}).Joined(Side::kVisible);
  for (size_t k = 0; k < joined.size(); ++k) {
    for (float& mean : joined.means.row(k).subspan(visible().size()))
      mean = std::clamp(mean, kLeastChance, 1 - kLeastChance);
  }
  if (!visible().discrete()) joined.variances.resize(joined.means.cols(), 1);
  return joined;
}

size_t DbmMachine::ChainBytes() const {
  return 2 * sizeof(float) * JoinedLayer(layers_.stack(), Side::kVisible).size() *
         JoinedLayer(layers_.stack(), Side::kHidden).size();
}

std::vector<Dense> DbmMachine::UpwardPass() const {
  std::vector<Dense> network;
  for (size_t level = 1; const Rbm& rbm : layers_.rbms) {
    Layer& output = network.emplace_back(rbm.weights, rbm.hidden).output;
    if (level == layers_.rbms.size()) break;
    // The typical input from above becomes part of the bias.
    const std::vector<float>& above = layers_.means[level + 1];
    Infer(layers_.rbms[level++], Side::kVisible, ConstMatrixView{above.data(), 1, above.size(), 0},
          {.fields = {output.bias.data(), 1, output.size(), 0}});
  }
  return network;
}

void DbmMachine::DrawHoles(MatrixView rows, std::span<const float> /*means*/, RandomKey key,
                           const Execution& execution) const {
  MeanField(layers_.stack(), layers_.means, rows, {}, tuning::kFillingSteps, execution)
      .DrawHoles(key, rows);
}

bool DbmMachine::CanEnumerate() const {
  return std::ranges::any_of(std::array{Side::kVisible, Side::kHidden}, [&](Side side) {
    return CountStates(JoinedLayer(layers_.stack(), side).Variables()) <= kMaxEnumeratedStates;
  });
}

UndirectedPart DbmMachine::Undirected(std::span<const float> /*means*/) const {
  const auto joined = std::make_shared<const Rbm>(Join(layers_.stack()));
  const auto lift = [this, joined](RowsView rows, ChainStreams streams,
                                   const Execution& execution) {
    const Matrix means = Settle(rows, execution).Joined(Side::kVisible);
    const RandomKey key = streams.key.With(Purpose::kLayers);
    States lifted = joined->visible.MakeStates(rows.rows());
    for (size_t r = 0; r < rows.rows(); ++r) {
      joined->visible.DrawProbabilities(means.view().Slice(r, 1), key.With(streams.first_chain + r),
                                        lifted.view().Slice(r, 1));
    }
    return lifted;
  };
  // The rows' own units come first.
  const auto lower = [](RowsView own_states, ConstMatrixView own_means, ChainStreams /*streams*/,
                        StatesView states, MatrixView means, const Execution& /*execution*/) {
    CopyRows(ToMatrix(own_states).view().Columns(0, states.cols()), states);
    if (!means.empty()) CopyRows(own_means.Columns(0, means.cols), means);
  };
  return {joined, LayerWithMeans(joined->visible, JoinLevels(layers_.means, Side::kVisible)), lift,
          lower};
}

}  // namespace rbm
