#include <fmt/ranges.h>

#include "client/cli/commands.h"
#include "client/cli/files.h"
#include "core/base/random.h"
#include "core/table/row_encoder.h"
#include "proto/wire/matrix_reader.h"

namespace rbm::cli {
namespace {

using Inference = Client::Inference;

// The rows of a file. If more are needed than it has, it is read again.
class StartingRows {
 public:
  StartingRows(const Session& session, const Pinned& pinned)
      : session_(session), pinned_(pinned), input_(std::in_place, session, pinned) {}

  const InputFile& input() const { return *input_; }

  // Sets the start and the count of a request for at most `wanted` chains.
  bool Next(v1::SampleRequest& request, size_t wanted) {
    if (!input_->Next(*request.mutable_start(), wanted)) {
      if (!session_.arguments.count) return false;
      const size_t rows = input_->rows();
      input_.emplace(session_, pinned_);
      input_->Next(*request.mutable_start(), wanted);
      // The server repeats a short file by itself.
      if (input_->rows() == rows) {
        request.set_count(wanted / rows * rows);
        return true;
      }
    }
    request.set_count(0);
    return true;
  }

 private:
  const Session& session_;
  const Pinned& pinned_;
  std::optional<InputFile> input_;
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
  if (arguments.temperature) request.set_temperature(*arguments.temperature);
  request.set_probabilities(arguments.probabilities);
  if (!arguments.probabilities && pinned.columns.binary() && pinned.columns.scale == 1 &&
      !pinned.columns.has_words())
    request.set_encoding(v1::ENCODING_BITS);
  return request;
}

void WriteRows(const v1::Matrix& rows, OutputTable& output) {
  wire::MatrixReader reader(rows);
  const CellsView cells = reader.Read(0, reader.rows());
  cells.numbers.packed() ? output.Write(Cells(cells).view()) : output.Write(cells);
}

// In floats.
size_t RoomOfCell(const Pinned& pinned) {
  return pinned.columns.needs_text() || pinned.columns.has_words() ? 8 : 1;
}

// Sends each chunk of the input in `rows`, a field of `request`, and writes the reply's rows.
template <typename Method, typename Request>
void Relay(const Session& session, const Pinned& pinned, Method method, Request& request,
           v1::Matrix& rows, InputFile& input, OutputTable& output) {
  request.set_model(pinned.reference);
  request.set_expectations(session.arguments.expectations);
  const size_t reply_width = std::max(pinned.width(), input.shape().columns) * RoomOfCell(pinned);
  CallForEachChunk(session.client, method, request, rows, input, reply_width,
                   [&](const auto& reply) { WriteRows(reply.rows(), output); });
}

}  // namespace

Outcome Features(const Session& session) {
  const Arguments& arguments = session.arguments;
  const Pinned pinned = session.Pin();
  InputFile input(session, pinned);
  if (input.IsLongTableFor(pinned)) return EmbedPeople(session, pinned, input);
  const bool binary = pinned.detail.version().hidden_type() == v1::HIDDEN_TYPE_BINARY;
  OutputTable output(arguments, input, {.white = binary ? 1.0F : 0.0F},
                     pinned.hidden_units(arguments.layer), "h");
  v1::StreamFeaturesRequest first;
  first.set_model(pinned.reference);
  first.set_sampled(arguments.sampled);
  first.set_layer(arguments.layer);
  first.set_encoding(arguments.sampled && binary ? v1::ENCODING_BITS : v1::ENCODING_FLOAT32);
  if (arguments.seed) first.set_seed(*arguments.seed);
  std::optional<uint64_t> seed;
  input.WithLines([&] {
    session.client.StreamFeatures(first, input.Chunks(pinned.hidden_units(arguments.layer)),
                                  [&](const auto& reply) {
                                    WriteRows(reply.features(), output);
                                    if (reply.has_seed()) seed = reply.seed();
                                  });
  });
  return output.Finish(pinned, "rows of features", seed);
}

Outcome Reconstruct(const Session& session) {
  const Pinned pinned = session.Pin();
  InputFile input(session, pinned);
  OutputTable output(session.arguments, input, OutputShapeFor(pinned), pinned.width(), "v");
  v1::ReconstructRequest request;
  Relay(session, pinned, &Inference::Reconstruct, request, *request.mutable_rows(), input, output);
  return output.Finish(pinned, "reconstructions");
}

Outcome Decode(const Session& session) {
  const Arguments& arguments = session.arguments;
  const Pinned pinned = session.Pin();
  ReadOptions options = arguments.read;
  options.expected_columns = pinned.hidden_units(arguments.layer);
  InputFile input(arguments, arguments.file, options);
  OutputTable output(arguments.output, OutputShapeFor(pinned));
  v1::DecodeRequest request;
  request.set_layer(arguments.layer);
  Relay(session, pinned, &Inference::Decode, request, *request.mutable_hidden(), input, output);
  return output.Finish(pinned, "decoded rows");
}

Outcome Impute(const Session& session) {
  const Arguments& arguments = session.arguments;
  const Pinned pinned = session.Pin();
  ReadOptions options = ReadOptionsFor(arguments, pinned);
  options.verbatim = options.ratings || OutputExtension(arguments.output) == ".csv";
  InputFile input(arguments, arguments.file, options);
  // Every column is kept anyway.
  for (const std::string& which : arguments.keep)
    FindColumn({input.shape().columns, input.shape().names}, which);
  if (input.IsLongTableFor(pinned)) return FillRatings(session, pinned, input);
  OutputShape shape = OutputShapeFor(pinned);
  shape.names = input.shape().names;
  if (input.shape().columns != pinned.width()) shape.image = {};
  OutputTable output(arguments.output, shape);
  v1::ImputeRequest request;
  request.set_sampled(arguments.sampled);
  if (arguments.sampled) request.set_seed(arguments.seed ? *arguments.seed : FreshSeed());
  Relay(session, pinned, &Inference::Impute, request, *request.mutable_rows(), input, output);
  return output.Finish(pinned, "filled rows",
                       arguments.sampled ? std::optional(request.seed()) : std::nullopt);
}

Outcome Predict(const Session& session) {
  const bool all = session.arguments.probabilities;
  const Pinned pinned = session.Pin();
  const auto& labels = pinned.detail.labels();
  InputFile input(session, pinned);
  OutputTable output(
      session.arguments, input,
      all ? OutputShape{{labels.begin(), labels.end()}} : OutputShape{.scalar = true},
      all ? labels.size() : 1, "label");
  v1::PredictRequest request;
  request.set_model(pinned.reference);
  request.set_probabilities(all);
  CallForEachChunk(session.client, &Inference::Predict, request, *request.mutable_rows(), input,
                   256 + labels.size(), [&](const v1::PredictResponse& reply) {
                     WriteRows(all ? reply.probabilities() : reply.labels(), output);
                   });
  return output.Finish(pinned, all ? "rows of probabilities" : "labels");
}

Outcome Sample(const Session& session) {
  const Arguments& arguments = session.arguments;
  const Pinned pinned = session.Pin();
  v1::SampleRequest request = SampleRequestOf(arguments, pinned);
  OutputTable output(arguments.output, OutputShapeFor(pinned));
  std::optional<StartingRows> start;
  if (!arguments.file.empty()) start.emplace(session, pinned);

  ProgressBar progress("sampling");
  const size_t total = arguments.count ? *arguments.count : SIZE_MAX;
  v1::SampleResponse reply;
  while (output.rows() < total) {
    const size_t count =
        std::min(total - output.rows(), RowsPerChunk(pinned.width() * RoomOfCell(pinned)));
    request.set_count(count);
    if (start && !start->Next(request, count)) break;
    if (arguments.count) progress.Show(static_cast<double>(output.rows()) / total);
    request.set_first_row(output.rows());
    const auto call = [&] { return session.client.Call(&Inference::Sample, request); };
    reply = start ? start->input().WithLines(call) : call();
    WriteRows(reply.rows(), output);
  }
  Outcome outcome = output.Finish(pinned, "samples", request.seed());
  if (!reply.swap_rates().empty()) {
    outcome.json["swap_rates"] = reply.swap_rates();
    outcome.text += fmt::format("\nswap rates: {:.2f}", fmt::join(reply.swap_rates(), " "));
  }
  return outcome;
}

}  // namespace rbm::cli
