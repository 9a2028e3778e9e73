#include <cmath>
#include <set>

#include "core/evaluate/anomaly.h"
#include "core/evaluate/fit.h"
#include "core/evaluate/likelihood.h"
#include "core/evaluate/queries.h"
#include "core/sample/sampling.h"
#include "core/train/row_set.h"
#include "proto/wire/limits.h"
#include "server/rpc/inference.h"
#include "server/rpc/request_rows.h"

namespace rbm::server {
namespace {

// Checks all rows, and makes states of an even spread of them for AIS to start from.
States SpreadOf(Call& call, RequestRows& rows, const Model& model) {
  const Execution& execution = call.execution();
  const size_t units = model.visible().size();
  bool holes = false;
  rows.ForEachBlock(0, execution,
                    [&](RowsView block, size_t) { holes = holes || HasHoles(block); });
  const size_t most_rows = holes ? 256 : 4096;
  const size_t count = std::min({rows.rows(), most_rows, (size_t{1} << 25) / units});
  constexpr size_t kChains = 256;
  call.Reserve(sizeof(float) * (2 * count * units + 2 * kChains * model.Width()), "annealing");
  Matrix spread(count, units);
  for (size_t r = 0; r < spread.rows(); ++r)
    CopyRows(rows.Read(r * rows.rows() / spread.rows(), 1), spread.view().Slice(r, 1));
  return Realize(model, spread.view(), RandomKey(0), execution);
}

// The bound comes from the most probable rows, so that none can get a chance above 1, and from an
// even spread of the others.
Evidence EvidenceIn(Call& call, RequestRows& rows, const Model& model) {
  constexpr size_t kWitnessesOfEachSort = 8;
  const Execution& execution = call.execution();
  std::set<std::pair<double, size_t>> most_probable;
  std::set<float> different;
  size_t row = 0;
  rows.ForEachBlock(model.Width(), execution, [&](RowsView block, size_t /*first_row*/) {
    for (const double energy : FreeEnergies(model, block, std::nullopt, 0, execution)) {
      if (different.size() < Evidence::kEnoughRows) different.insert(std::round(energy * 1000));
      most_probable.emplace(energy, row++);
      if (most_probable.size() > kWitnessesOfEachSort) most_probable.erase(--most_probable.end());
    }
  });
  std::set<size_t> picked;
  for (size_t count = 0; const auto& [energy, index] : most_probable)
    picked.insert({index, count++ * rows.rows() / most_probable.size()});
  Matrix witnesses(picked.size(), model.visible().size());
  for (size_t r = 0; const size_t index : picked)
    CopyRows(rows.Read(index, 1), witnesses.view().Slice(r++, 1));
  return {different.size(),
          BoundPartition(model, Realize(model, witnesses.view(), RandomKey(0), execution).view(),
                         execution),
          [&] { return SpreadOf(call, rows, model); }};
}

// An estimate that the caller hands back serves until the rows refute it.
v1::LogPartition PartitionFor(Call& call, const Snapshot& snapshot, RequestRows& rows,
                              const v1::EvaluateRequest& request) {
  std::optional<Evidence> evidence;
  const auto gather = [&]() -> const Evidence& {
    return evidence ? *evidence : evidence.emplace(EvidenceIn(call, rows, snapshot.model));
  };
  if (request.has_log_partition() &&
      (request.log_partition().method() == v1::METHOD_EXACT ||
       !Refutes(gather().bound.value, request.log_partition().value())))
    return request.log_partition();
  return call.host().partitions.Get(
      snapshot, gather, request.method(),
      request.has_seed() ? std::optional(request.seed()) : std::nullopt, call.execution());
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

struct Totals {
  double energy = 0;
  double pseudo_likelihood = 0;
  double squared_error = 0;
  size_t known_cells = 0;
};

void AddReconstructions(const Model& model, RowsView rows, Totals& totals,
                        const Execution& execution) {
  Matrix reconstruction(rows.rows(), rows.cols());
  Reconstruct(model, rows, reconstruction.view(), execution);
  totals.squared_error += SquaredError(model.visible(), rows, reconstruction.view());
  for (const Group& variable : model.visible().Variables()) {
    for (size_t r = 0; r < rows.rows(); ++r)
      totals.known_cells += std::isnan(rows.At(r, variable.first)) ? 0 : 1;
  }
}

void AddLikelihoods(const Model& model, RowsView rows, RandomKey key, size_t first_row,
                    Totals& totals, const Execution& execution) {
  std::vector<double> energies(rows.rows());
  if (model.kind == ModelKind::kRbm) {
    const States states =
        Realize({model.rbm, BaseLayer(model)}, rows, key, first_row, energies, execution);
    const Matrix conditionals =
        ConditionalsOf(model.rbm, states.view(), execution).log_probabilities;
    const std::vector<Group> variables = model.visible().Variables();
    for (size_t r = 0; r < rows.rows(); ++r) {
      for (size_t v = 0; v < variables.size(); ++v) {
        if (!std::isnan(rows.At(r, variables[v].first)))
          totals.pseudo_likelihood += conditionals(r, v);
      }
    }
  } else {
    energies = FreeEnergies(model, Binarize(model.visible(), rows, key, first_row).view(), key,
                            first_row, execution);
  }
  for (size_t r = 0; r < rows.rows(); ++r) {
    const double to_own_units = LogDeviations(model.columns, rows, r);
    totals.energy += energies[r] + to_own_units;
    totals.pseudo_likelihood -= to_own_units;
  }
}

}  // namespace

void Answer(Call& call, const Snapshot& snapshot, const v1::ScoreRequest& request,
            v1::ScoreResponse& response) {
  const Execution& execution = call.execution();
  const Model& model = snapshot.model;
  RequestRows input(request.rows(), model, request.first_row());
  RequireDistribution(model, "free energy or score");
  CheckScoresFit(request, input.rows());
  PrepareFor(call, model, input.rows(),
             4 + (request.anomalies() ? 8 * (1 + CausesAskedBy(request)) : 0));
  if (request.anomalies() && model.energy_quantiles.empty()) {
    Fail(ErrorKind::kFailedPrecondition,
         "this version knows too few training rows to rank against; train it with `rbm train "
         "--continue`");
  }
  response.set_bound(GivesBounds(model));
  if (request.anomalies() || request.normalized()) ReserveJoined(call, model);

  input.ForEachBlock(model.Width(), execution, [&](RowsView visible, size_t) {
    const std::vector<double> energies = FreeEnergies(model, visible, std::nullopt, 0, execution);
    for (size_t r = 0; r < visible.rows(); ++r) {
      response.add_free_energy(energies[r] + (model.visible().discrete()
                                                  ? 0
                                                  : LogDeviations(model.columns, visible, r)));
    }
    if (!request.anomalies()) return;
    for (const Anomaly& anomaly :
         FindAnomalies(model, visible, CausesAskedBy(request), execution)) {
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
  *response.mutable_log_partition() = PartitionFor(call, snapshot, input, {});
  const v1::LogPartition& partition = response.log_partition();
  for (const double energy : response.free_energy())
    response.add_log_probability(-energy - partition.value());
  // Only states have a probability, so chances are drawn as bits, as Evaluate draws them.
  input.ForEachBlock(model.Width(), execution, [&](RowsView visible, size_t first_row) {
    if (!HasProbabilities(model.visible(), visible)) return;
    response.set_binarized(true);
    const States drawn = Binarize(model.visible(), visible, RandomKey(partition.seed()), first_row);
    const std::vector<double> energies =
        FreeEnergies(model, drawn.view(), std::nullopt, 0, execution);
    for (size_t r = 0; r < visible.rows(); ++r) {
      response.set_log_probability(
          static_cast<int>(first_row - request.first_row() + r),
          -energies[r] - LogDeviations(model.columns, visible, r) - partition.value());
    }
  });
}

void Answer(Call& call, const Snapshot& snapshot, const v1::EvaluateRequest& request,
            v1::EvaluateResponse& response) {
  const Execution& execution = call.execution();
  const Model& model = snapshot.model;
  RequestRows input(request.rows(), model, request.first_row());
  PrepareFor(call, model, input.rows(), 0);
  ReserveJoined(call, model);
  const bool has_likelihood = model.kind != ModelKind::kAutoencoder;
  if (request.method() != v1::METHOD_UNSPECIFIED) RequireDistribution(model, "likelihood");
  if (has_likelihood)
    *response.mutable_log_partition() = PartitionFor(call, snapshot, input, request);
  const v1::LogPartition& partition = response.log_partition();

  Totals totals;
  input.ForEachBlock(model.Width(), execution, [&](RowsView visible, size_t first_row) {
    AddReconstructions(model, visible, totals, execution);
    if (!has_likelihood) return;
    if (HasProbabilities(model.visible(), visible)) response.set_binarized(true);
    AddLikelihoods(model, visible, RandomKey(partition.seed()), first_row, totals, execution);
  });
  response.set_reconstruction_error(totals.squared_error / std::max<size_t>(totals.known_cells, 1));
  response.set_known_cells(totals.known_cells);
  if (!has_likelihood) return;
  const double unnormalized = -totals.energy / input.rows();
  response.set_log_likelihood(unnormalized - partition.value());
  response.set_low(unnormalized - partition.high());
  response.set_high(unnormalized - partition.low());
  response.set_bound(GivesBounds(model));
  if (model.kind == ModelKind::kRbm)
    response.set_pseudo_log_likelihood(totals.pseudo_likelihood / input.rows());
}

}  // namespace rbm::server
