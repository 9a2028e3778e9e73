#include "core/model/anomalies.h"
#include "core/model/scores.h"
#include "proto/wire/limits.h"
#include "server/convert/messages.h"
#include "server/rpc/inference.h"
#include "server/rpc/request_rows.h"

namespace rbm::server {
namespace {

LogPartition PartitionFor(Call& call, const Snapshot& snapshot, RequestRows& rows,
                          const v1::EvaluateRequest& request) {
  return call.host().partitions.Get(
      snapshot, {rows.AsSource(), request.method(),
                 request.has_seed() ? std::optional(request.seed()) : std::nullopt,
                 request.has_log_partition() ? std::optional(FromMessage(request.log_partition()))
                                             : std::nullopt,
                 [&](size_t bytes) { call.Reserve(bytes, "annealing"); }, call.execution()});
}

size_t CausesAskedBy(const v1::ScoreRequest& request) {
  constexpr size_t kMostCauses = 100;
  if (request.causes() > kMostCauses) Reject("causes must be at most {}", kMostCauses);
  return request.has_causes() ? request.causes() : 3;
}

// Of the columns that give units: the request's own, or else the version's. Empty if neither has
// any.
std::vector<std::string> NamesOfCauses(const Model& model, const v1::Matrix& rows,
                                       const RowEncoder& encoder) {
  if (rows.column_names().empty()) return model.columns.UsedNames();
  std::vector<std::string> names(model.columns.UsedCount(model.visible().size()));
  for (size_t used = 0; used < names.size(); ++used)
    names[used] = rows.column_names(encoder.SourceOf(used));
  return names;
}

void CheckScoresFit(const v1::ScoreRequest& request, size_t rows, size_t longest_name) {
  const size_t row_bytes =
      sizeof(double) * (request.normalized() ? 2 : 1) +
      (request.anomalies() ? 24 + (16 + longest_name) * CausesAskedBy(request) : 0);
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
  response.set_bound(model.machine->RequireDensity("free energy or score").gives_bounds());
  const std::vector<std::string> names = request.anomalies()
                                             ? NamesOfCauses(model, request.rows(), input.encoder())
                                             : std::vector<std::string>();
  size_t longest_name = 0;
  for (const std::string& name : names) longest_name = std::max(longest_name, name.size());
  CheckScoresFit(request, input.rows(), longest_name);
  PrepareFor(
      call, model, input.rows(),
      4 + (request.anomalies() ? (12 + longest_name / 4) * (1 + CausesAskedBy(request)) : 0));
  if (request.anomalies() && model.energy_quantiles.empty()) {
    FailWith({"NEEDS_TRAINING"}, ErrorKind::kFailedPrecondition,
             "this version knows too few training rows to rank against; continue its training");
  }
  if (request.anomalies()) input.encoder().FlagInsteadOfRefusing();
  if (request.anomalies() || request.normalized()) ReserveChains(call, model);
  const LogPartition partition =
      request.normalized() ? PartitionFor(call, snapshot, input, {}) : LogPartition();
  if (request.normalized()) *response.mutable_log_partition() = ToMessage(partition);

  input.ForEachBlock(model.Width(), execution, [&](RowsView visible, size_t first_row) {
    const std::vector<double> costs = CellCosts(model.columns, input.encoder(), visible);
    const std::vector<double> energies = FreeEnergies(model, visible, costs, execution);
    response.mutable_free_energy()->Add(energies.begin(), energies.end());
    if (request.normalized()) {
      if (HasProbabilities(model.visible(), visible)) response.set_binarized(true);
      for (const double score :
           LogProbabilities(model, visible, costs, energies, partition, first_row, execution))
        response.add_log_probability(score);
    }
    if (!request.anomalies()) return;
    for (const Anomaly& anomaly :
         FindAnomalies(model, visible, FindOddities(model.columns, input.encoder(), visible),
                       CausesAskedBy(request), execution)) {
      v1::Anomaly& added = *response.add_anomalies();
      added.set_percentile(anomaly.percentile);
      added.set_score(anomaly.score);
      for (const Anomaly::Cause& cause : anomaly.causes) {
        v1::Anomaly::Cause& named = *added.add_causes();
        named.set_column(input.encoder().SourceOf(cause.column));
        if (!names.empty()) named.set_name(names[cause.column]);
        named.set_nats(cause.nats);
      }
    }
  });
}

void Answer(Call& call, const Snapshot& snapshot, const v1::EvaluateRequest& request,
            v1::EvaluateResponse& response) {
  const Execution& execution = call.execution();
  const Model& model = snapshot.model;
  RequestRows input(request.rows(), model, request.first_row());
  PrepareFor(call, model, input.rows(), 0);
  ReserveChains(call, model);
  const Density* density = model.machine->density();
  const bool has_likelihood = density != nullptr || request.method() != v1::METHOD_UNSPECIFIED;
  const LogPartition partition =
      has_likelihood ? PartitionFor(call, snapshot, input, request) : LogPartition();

  FitSums sums;
  input.ForEachBlock(model.Width(), execution, [&](RowsView visible, size_t first_row) {
    sums.Add(model, visible, CellCosts(model.columns, input.encoder(), visible), partition.seed,
             first_row, execution);
  });
  response.set_reconstruction_error(sums.squared_error / std::max<size_t>(sums.known_cells, 1));
  response.set_known_cells(sums.known_cells);
  if (density == nullptr) return;
  *response.mutable_log_partition() = ToMessage(partition);
  response.set_binarized(sums.binarized);
  response.set_bound(density->gives_bounds());
  const double unnormalized = -sums.free_energy / input.rows();
  response.set_log_likelihood(unnormalized - partition.value);
  response.set_low(unnormalized - partition.high);
  response.set_high(unnormalized - partition.low);
  if (sums.pseudo_likelihood)
    response.set_pseudo_log_likelihood(*sums.pseudo_likelihood / input.rows());
}

}  // namespace rbm::server
