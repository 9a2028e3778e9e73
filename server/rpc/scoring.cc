#include <cmath>

#include "core/evaluate/anomaly.h"
#include "core/evaluate/fit.h"
#include "core/evaluate/missing.h"
#include "core/sample/sampling.h"
#include "core/train/row_set.h"
#include "proto/wire/limits.h"
#include "server/rpc/inference.h"
#include "server/rpc/request_rows.h"

namespace rbm::server {
namespace {

// Checks all rows, and makes states of an even spread of them for AIS to start from.
States SpreadOf(Call& call, RequestRows& rows, const TemperedRbm& path) {
  const Execution& execution = call.execution();
  const size_t units = path.rbm().visible.size();
  bool holes = false;
  rows.ForEachBlock(0, execution,
                    [&](RowsView block, size_t) { holes = holes || HasHoles(block); });
  const size_t most_rows = holes ? 256 : 4096;
  const size_t count = std::min({rows.rows(), most_rows, (size_t{1} << 25) / units});
  constexpr size_t kChains = 256;
  call.Reserve(sizeof(float) * (2 * count * units + kChains * (units + path.rbm().hidden.size())),
               "annealing");
  Matrix spread(count, units);
  for (size_t r = 0; r < spread.rows(); ++r)
    CopyRows(rows.Read(r * rows.rows() / spread.rows(), 1), spread.view().Slice(r, 1));
  return Realize(path, spread.view(), RandomKey(0), 0, {}, execution);
}

size_t CausesAskedBy(const v1::ScoreRequest& request) {
  constexpr size_t kMostCauses = 100;
  if (request.causes() > kMostCauses) Reject("causes must be at most {}", kMostCauses);
  return request.has_causes() ? request.causes() : 3;
}

void CheckScoresFit(const v1::ScoreRequest& request, size_t rows) {
  const size_t row_bytes = sizeof(double) * (request.normalized() ? 2 : 1) +
                           (request.anomalies() ? 12 * (1 + CausesAskedBy(request)) : 0);
  if (rows * row_bytes <= wire::kMaxReplyBytes) return;
  Fail(ErrorKind::kResourceExhausted,
       "the scores of {} rows are too large for one message; send at most {} at a time", rows,
       wire::kMaxReplyBytes / row_bytes);
}

}  // namespace

void Answer(Call& call, const Snapshot& snapshot, const v1::ScoreRequest& request,
            v1::ScoreResponse& response) {
  const Execution& execution = call.execution();
  const Model& model = snapshot.model;
  RequestRows input(request.rows(), model, request.first_row());
  CheckScoresFit(request, input.rows());
  PrepareFor(call, model, input.rows(),
             4 + (request.anomalies() ? 8 * (1 + CausesAskedBy(request)) : 0));
  if (request.anomalies() && model.energy_quantiles.empty()) {
    Fail(ErrorKind::kFailedPrecondition,
         "this version knows too few training rows to rank against; train it with `rbm train "
         "--continue`");
  }
  // Its cost would dwarf that of a call with one whole row.
  std::optional<Layer> base;
  const auto path = [&] {
    return TemperedRbm(model.rbm, base ? *base : base.emplace(BaseLayer(model)));
  };

  input.ForEachBlock(model.rbm.hidden.size(), execution, [&](RowsView visible, size_t) {
    std::vector<double> energies(visible.rows());
    if (HasHoles(visible)) {
      Marginalize(path(), visible, {.free_energies = energies}, execution);
    } else {
      energies = FreeEnergy(model.rbm, Side::kVisible, visible, execution);
    }
    for (size_t r = 0; r < visible.rows(); ++r) {
      response.add_free_energy(energies[r] + (model.rbm.visible.discrete()
                                                  ? 0
                                                  : LogDeviations(model.columns, visible, r)));
    }
    if (!request.anomalies()) return;
    for (const Anomaly& anomaly : FindAnomalies(path(), model.energy_quantiles, visible,
                                                CausesAskedBy(request), execution)) {
      v1::Anomaly& added = *response.add_anomalies();
      added.set_percentile(anomaly.percentile);
      for (const Anomaly::Cause& cause : anomaly.causes) {
        v1::Anomaly::Cause& named = *added.add_causes();
        named.set_column(input.encoder().SourceOf(cause.variable));
        named.set_nats(cause.nats);
      }
    }
  });
  if (!request.normalized()) return;
  *response.mutable_log_partition() = call.host().partitions.Get(
      snapshot, [&] { return SpreadOf(call, input, path()); }, v1::METHOD_UNSPECIFIED, std::nullopt,
      execution);
  for (const double energy : response.free_energy())
    response.add_log_probability(-energy - response.log_partition().value());
}

void Answer(Call& call, const Snapshot& snapshot, const v1::EvaluateRequest& request,
            v1::EvaluateResponse& response) {
  const Execution& execution = call.execution();
  const Model& model = snapshot.model;
  const Rbm& rbm = model.rbm;
  const Layer base = BaseLayer(model);
  const TemperedRbm path(rbm, base);
  RequestRows input(request.rows(), model, request.first_row());
  PrepareFor(call, model, input.rows(), 0);
  v1::LogPartition& partition = *response.mutable_log_partition();
  partition =
      request.has_log_partition()
          ? request.log_partition()
          : call.host().partitions.Get(
                snapshot, [&] { return SpreadOf(call, input, path); }, request.method(),
                request.has_seed() ? std::optional(request.seed()) : std::nullopt, execution);

  const std::vector<Group> variables = rbm.visible.Variables();
  double energy = 0;
  double pseudo_likelihood = 0;
  double squared_error = 0;
  size_t known_cells = 0;
  input.ForEachBlock(rbm.hidden.size(), execution, [&](RowsView visible, size_t first_row) {
    if (HasProbabilities(rbm.visible, visible)) response.set_binarized(true);
    std::vector<double> energies(visible.rows());
    const States states =
        Realize(path, visible, RandomKey(partition.seed()), first_row, energies, execution);
    const Matrix conditionals = ConditionalsOf(rbm, states.view(), execution).log_probabilities;
    for (size_t r = 0; r < visible.rows(); ++r) {
      const double to_own_units = LogDeviations(model.columns, visible, r);
      energy += energies[r] + to_own_units;
      pseudo_likelihood -= to_own_units;
      for (size_t v = 0; v < variables.size(); ++v) {
        if (std::isnan(visible.At(r, variables[v].first))) continue;
        pseudo_likelihood += conditionals(r, v);
        ++known_cells;
      }
    }
    Matrix hidden(visible.rows(), rbm.hidden.size());
    Marginalize(path, visible, {.hidden_means = hidden.view()}, execution);
    squared_error += SquaredReconstructionError(rbm, visible, hidden.view(), execution);
  });
  const double unnormalized = -energy / input.rows();
  response.set_log_likelihood(unnormalized - partition.value());
  response.set_low(unnormalized - partition.high());
  response.set_high(unnormalized - partition.low());
  response.set_pseudo_log_likelihood(pseudo_likelihood / input.rows());
  response.set_reconstruction_error(squared_error / std::max<size_t>(known_cells, 1));
}

}  // namespace rbm::server
