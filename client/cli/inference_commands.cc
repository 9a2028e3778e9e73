#include <fmt/format.h>

#include "client/cli/commands.h"
#include "client/cli/describe.h"
#include "client/cli/evaluation.h"
#include "client/cli/files.h"
#include "core/base/random.h"
#include "proto/wire/matrix_writer.h"

namespace rbm::cli {
namespace {

using Inference = Client::Inference;

constexpr const char* kUnreliable =
    "\nnote: this estimate is unreliable: forward and reverse AIS disagree even after the longest "
    "run";

// The rows of a file, over and over if more are needed than it has.
class StartingRows {
 public:
  StartingRows(const Session& session, const Pinned& pinned) : input_(session, pinned) {}

  bool Next(v1::Matrix& chunk, size_t count, bool repeat) {
    if (!repeat) return input_.Next(chunk, count);
    while (!ended_ && seen_.size() < (next_ + count) * cols()) {
      ended_ = !input_.Next(chunk, count);
      const Matrix rows = ended_ ? Matrix() : Unpack(chunk);
      for (size_t r = 0; r < rows.rows(); ++r)
        seen_.insert(seen_.end(), rows.row(r).begin(), rows.row(r).end());
    }
    Matrix rows(count, cols());
    for (size_t r = 0; r < count; ++r) {
      std::copy_n(&seen_[next_++ * cols() % seen_.size()], cols(), rows.row(r).begin());
    }
    chunk = wire::Pack(rows.view());
    chunk.mutable_column_names()->Add(input_.shape().names.begin(), input_.shape().names.end());
    return true;
  }

 private:
  size_t cols() const { return input_.shape().columns; }

  InputFile input_;
  std::vector<float> seen_;
  size_t next_ = 0;
  bool ended_ = false;
};

v1::SampleRequest SampleRequestOf(const Arguments& arguments, const Pinned& pinned) {
  if (arguments.count == 0U || (!arguments.count && arguments.file.empty())) {
    Reject("say how many samples to draw, as in -n 100");
  }
  v1::SampleRequest request;
  request.set_model(pinned.reference);
  request.set_seed(arguments.seed ? *arguments.seed : FreshSeed());
  if (arguments.steps) request.set_steps(*arguments.steps);
  request.set_temperatures(arguments.temperatures);
  request.set_probabilities(arguments.probabilities);
  const bool plain_bits = !arguments.probabilities && pinned.columns.scale == 1;
  request.set_encoding(plain_bits ? v1::ENCODING_BITS : v1::ENCODING_FLOAT32);
  return request;
}

}  // namespace

Outcome Features(const Session& session) {
  const Arguments& arguments = session.arguments;
  const Pinned pinned = session.Pin();
  OutputTable output(arguments.output, {});
  InputFile input(session, pinned);
  v1::StreamFeaturesRequest first;
  first.set_model(pinned.reference);
  first.set_sampled(arguments.sampled);
  first.set_encoding(arguments.sampled ? v1::ENCODING_BITS : v1::ENCODING_FLOAT32);
  if (arguments.seed) first.set_seed(*arguments.seed);
  std::optional<uint64_t> seed;
  session.client.StreamFeatures(first, input.Chunks(pinned.hidden_units()), [&](const auto& reply) {
    output.Write(Unpack(reply.features()).view());
    if (reply.has_seed()) seed = reply.seed();
  });
  return output.Finish(pinned, "rows of features", seed);
}

Outcome Reconstruct(const Session& session) {
  const Pinned pinned = session.Pin();
  OutputTable output(session.arguments.output, {pinned.columns});
  InputFile input(session, pinned);
  v1::ReconstructRequest request;
  request.set_model(pinned.reference);
  for (const auto next = input.Chunks(); next(*request.mutable_rows());) {
    request.set_first_row(input.first_row());
    output.Write(Unpack(session.client.Call(&Inference::Reconstruct, request).rows()).view());
  }
  return output.Finish(pinned, "reconstructions");
}

Outcome Decode(const Session& session) {
  const Pinned pinned = session.Pin();
  OutputTable output(session.arguments.output, {pinned.columns});
  InputFile input(session.arguments, session.arguments.file, pinned.hidden_units(), 1);
  v1::DecodeRequest request;
  request.set_model(pinned.reference);
  for (const auto next = input.Chunks(pinned.visible_units()); next(*request.mutable_hidden());) {
    request.set_first_row(input.first_row());
    output.Write(Unpack(session.client.Call(&Inference::Decode, request).rows()).view());
  }
  return output.Finish(pinned, "decoded rows");
}

Outcome Sample(const Session& session) {
  const Arguments& arguments = session.arguments;
  const Pinned pinned = session.Pin();
  v1::SampleRequest request = SampleRequestOf(arguments, pinned);
  OutputTable output(arguments.output, {pinned.columns});
  std::optional<StartingRows> start;
  if (!arguments.file.empty()) start.emplace(session, pinned);

  ProgressBar progress("sampling");
  const size_t total = arguments.count ? *arguments.count : SIZE_MAX;
  v1::SampleResponse reply;
  while (output.rows() < total) {
    const size_t count = std::min(total - output.rows(), RowsPerChunk(pinned.visible_units()));
    if (start && !start->Next(*request.mutable_start(), count, arguments.count.has_value())) break;
    if (arguments.count) progress.Show(static_cast<double>(output.rows()) / total);
    request.set_count(start ? 0 : count);
    request.set_first_row(output.rows());
    reply = session.client.Call(&Inference::Sample, request);
    output.Write(Unpack(reply.rows()).view());
  }
  Outcome outcome = output.Finish(pinned, "samples", request.seed());
  if (!reply.swap_rates().empty()) {
    outcome.json["swap_rates"] = reply.swap_rates();
    outcome.text += fmt::format("\nswap rates: {:.2f}", fmt::join(reply.swap_rates(), " "));
  }
  return outcome;
}

Outcome Score(const Session& session) {
  const bool normalized = session.arguments.normalized;
  const Pinned pinned = session.Pin();
  OutputTable output(session.arguments.output, {.scalar = true});
  InputFile input(session, pinned);
  v1::ScoreRequest request;
  request.set_model(pinned.reference);
  request.set_normalized(normalized);
  v1::LogPartition partition;
  for (const auto next = input.Chunks(); next(*request.mutable_rows());) {
    request.set_first_row(input.first_row());
    const v1::ScoreResponse reply = session.client.Call(&Inference::Score, request);
    // One log Z serves the whole file.
    if (request.normalized()) partition = reply.log_partition();
    request.set_normalized(false);
    std::vector<float> scores;
    for (const double energy : reply.free_energy()) {
      scores.push_back(static_cast<float>(normalized ? -energy - partition.value() : energy));
    }
    output.Write({scores.data(), scores.size(), 1, 1});
  }
  Outcome outcome = output.Finish(pinned, normalized ? "log-probabilities" : "free energies");
  if (normalized) outcome.json["log_partition"] = ToJson(partition);
  if (normalized && !partition.reliable()) outcome.text += kUnreliable;
  return outcome;
}

Outcome Evaluate(const Session& session) {
  const Pinned pinned = session.Pin();
  const Json evaluation = EvaluateFile(session, pinned);
  TextRows facts = FactsOfEvaluation(evaluation);
  facts.insert(facts.begin(), {"version", pinned.reference});
  return {evaluation, Tabulate(facts) + (evaluation["reliable"] ? "" : kUnreliable)};
}

}  // namespace rbm::cli
