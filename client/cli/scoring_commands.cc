#include "client/cli/commands.h"
#include "client/cli/evaluation.h"
#include "client/cli/files.h"
#include "core/kinds/kind.h"

namespace rbm::cli {
namespace {

constexpr const char* kUnreliable =
    "\nnote: this estimate is unreliable: forward and reverse AIS disagree even after the longest "
    "run";

// Calls `take(reply)` for each chunk of the input.
template <typename Take>
void ScoreChunks(const Session& session, const Pinned& pinned, v1::ScoreRequest& request,
                 InputFile& input, Take take) {
  request.set_model(pinned.reference);
  CallForEachChunk(session.client, &Client::Inference::Score, request, *request.mutable_rows(),
                   input, 0, take);
}

}  // namespace

Outcome Score(const Session& session) {
  const bool normalized = session.arguments.normalized;
  const Pinned pinned = session.Pin();
  InputFile input(session, pinned);
  OutputTable output(session.arguments, input, {.scalar = true}, 1,
                     normalized ? "log_probability" : "free_energy");
  v1::ScoreRequest request;
  request.set_normalized(normalized);
  std::optional<v1::LogPartition> partition;
  bool corrected = false;
  bool binarized = false;
  ScoreChunks(session, pinned, request, input, [&](const v1::ScoreResponse& reply) {
    corrected |= partition && partition->value() != reply.log_partition().value();
    partition = reply.log_partition();
    binarized |= reply.binarized();
    Matrix scores(reply.free_energy_size(), 1);
    for (size_t r = 0;
         const double score : normalized ? reply.log_probability() : reply.free_energy())
      scores(r++, 0) = static_cast<float>(score);
    output.Write({scores.view()});
  });
  // One log Z must serve the whole file, and the earlier rows have been written with another.
  if (corrected) {
    if (ReadsOnlyPlainFiles(session.arguments)) return Score(session);
    Fail(ErrorKind::kFailedPrecondition,
         "later rows have corrected the version's log Z, and a pipe cannot be read again; repeat "
         "the command");
  }
  Outcome outcome = output.Finish(pinned, normalized ? "log-probabilities" : "free energies");
  if (!normalized) return outcome;
  outcome.json.update({{"log_partition", ToJson(*partition)}, {"binarized", binarized}});
  if (binarized)
    outcome.text +=
        fmt::format("\nprobabilities were drawn as bits once, with seed {}", partition->seed());
  if (!partition->reliable()) outcome.text += kUnreliable;
  return outcome;
}

Outcome Anomalies(const Session& session) {
  const Pinned pinned = session.Pin();
  InputFile input(session, pinned);
  v1::ScoreRequest request;
  request.set_anomalies(true);
  const Kind& kind = KindNumbered(pinned.detail.version().kind());
  if (!kind.has_conditionals && session.arguments.causes.value_or(0) != 0)
    Reject("the kind {} cannot name causes, which need the exact chance of each cell", kind.name);
  request.set_causes(std::min<size_t>(
      session.arguments.causes.value_or(kind.has_conditionals ? 3 : 0), pinned.width()));
  OutputShape shape{{"percentile"}};
  for (size_t cause = 1; cause <= request.causes(); ++cause) {
    shape.names.insert(shape.names.end(),
                       {fmt::format("cause{}", cause), fmt::format("nats{}", cause)});
  }
  OutputTable output(session.arguments, input, shape, shape.names.size(), "");
  ScoreChunks(session, pinned, request, input, [&](const v1::ScoreResponse& reply) {
    Cells cells(reply.anomalies_size(), shape.names.size());
    for (size_t r = 0; r < cells.rows(); ++r) {
      cells.Set(r, 0, {reply.anomalies(r).percentile(), {}});
      for (size_t c = 1; const v1::Anomaly::Cause& cause : reply.anomalies(r).causes()) {
        cells.Set(r, c++,
                  cause.name().empty() || OutputExtension(session.arguments.output) != ".csv"
                      ? Cell{cause.column() + 1, {}}
                      : Cell{{}, cause.name()});
        cells.Set(r, c++, {cause.nats(), {}});
      }
    }
    output.Write(cells.view());
  });
  return output.Finish(pinned, "anomaly scores");
}

Outcome Evaluate(const Session& session) {
  const Pinned pinned = session.Pin();
  const Json evaluation = EvaluateFile(session, pinned);
  TextRows facts = FactsOfEvaluation(evaluation);
  facts.insert(facts.begin(), {"version", pinned.reference});
  return {evaluation, Tabulate(facts) + (evaluation.value("reliable", true) ? "" : kUnreliable)};
}

}  // namespace rbm::cli
