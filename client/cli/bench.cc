#include "client/cli/commands.h"
#include "client/cli/describe.h"
#include "client/cli/files.h"
#include "client/load.h"
#include "proto/wire/matrix_writer.h"

namespace rbm::cli {
namespace {

// Different rows in each call keep the caches from flattering the server.
std::vector<v1::Matrix> RowsToSend(const Session& session, const Pinned& pinned, size_t rows) {
  const size_t wanted = std::clamp<size_t>(256 / rows, 1, RowsPerChunk(pinned.width()));
  std::vector<v1::Matrix> calls;
  if (session.arguments.file.empty()) {
    v1::SampleRequest request;
    request.set_model(pinned.reference);
    request.set_count(wanted * rows);
    request.set_steps(50);
    const Cells samples =
        UnpackCells(session.client.Call(&Client::Inference::Sample, request).rows());
    for (size_t call = 0; call < wanted; ++call)
      calls.push_back(wire::Pack(samples.view().Slice(call * rows, rows)));
    return calls;
  }
  InputFile input(session, pinned);
  for (v1::Matrix chunk; calls.size() < wanted && input.Next(chunk, rows) && chunk.rows() == rows;)
    calls.push_back(chunk);
  if (calls.empty())
    Reject("{} gives no call of {} rows; pass a smaller --rows", session.arguments.file, rows);
  return calls;
}

}  // namespace

Outcome Bench(const Session& session) {
  const Arguments& arguments = session.arguments;
  const size_t rows = arguments.count.value_or(1);
  if (rows < 1 || arguments.callers < 1 || arguments.callers > 100'000 ||
      !(arguments.seconds > 0 && arguments.seconds <= 3600))
    Reject(
        "--rows starts at 1, --callers is from 1 to 100000, and --seconds is above 0 and at most "
        "3600");
  const Pinned pinned = session.Pin();
  Load load{"/rbm.v1.InferenceService/ComputeFeatures", {}, arguments.callers, arguments.seconds};
  for (v1::Matrix& matrix : RowsToSend(session, pinned, rows)) {
    v1::ComputeFeaturesRequest request;
    request.set_model(pinned.reference);
    request.set_encoding(arguments.reply);
    *request.mutable_rows() = std::move(matrix);
    load.requests.push_back(request.SerializeAsString());
  }
  const LoadResult result = ApplyLoad(session.client, load);
  // A server that has died refuses too.
  session.client.CheckHealth();
  Json json = pinned.Identify();
  json.update({{"callers", load.callers},
               {"rows_per_call", rows},
               {"calls_per_second", result.calls_a_second},
               {"rows_per_second", result.calls_a_second * rows},
               {"p50_ms", 1000 * result.p50_seconds},
               {"p99_ms", 1000 * result.p99_seconds},
               {"refused", result.refused},
               {"refusal_p99_ms", 1000 * result.refusal_p99_seconds}});
  return {json, Tabulate({{"version", pinned.reference},
                          {"load", fmt::format("{} callers, {} rows a call, {} s", load.callers,
                                               rows, load.seconds)},
                          {"calls a second", fmt::format("{:.0f}", result.calls_a_second)},
                          {"rows a second", fmt::format("{:.0f}", result.calls_a_second * rows)},
                          {"p50", fmt::format("{:.3f} ms", 1000 * result.p50_seconds)},
                          {"p99", fmt::format("{:.3f} ms", 1000 * result.p99_seconds)},
                          {"refused", fmt::format("{} calls", result.refused)}})};
}

}  // namespace rbm::cli
