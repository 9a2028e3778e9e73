#include <cmath>
#include <numeric>

#include "client/cli/charts.h"
#include "client/cli/commands.h"
#include "client/cli/evaluation.h"
#include "client/cli/files.h"
#include "client/cli/filters.h"
#include "client/cli/report_samples.h"
#include "core/base/random.h"
#include "core/table/decoding.h"
#include "core/table/formats/picture.h"
#include "proto/wire/matrix_reader.h"
#include "proto/wire/matrix_writer.h"

namespace rbm::cli {
namespace {

constexpr size_t kAcross = 12;

// Pictures go in a grid. Other rows go one under another, as stripes, and in very wide ones a pixel
// is the mean of neighbouring columns.
class Painter {
 public:
  explicit Painter(const Pinned& pinned) : shape_(pinned.columns.image) {
    constexpr size_t kSmallestPicture = 8;
    const auto side = static_cast<size_t>(std::sqrt(pinned.visible_units()));
    const bool square = side * side == pinned.visible_units() && side >= kSmallestPicture;
    if (shape_.width == 0 && square && !pinned.columns.named() && pinned.columns.binary())
      shape_ = {side, side};
  }

  std::string Paint(const Matrix& rows, float white, std::string_view description) const {
    if (shape_.size() == rows.cols())
      return HtmlImage(PictureGrid(rows.view(), shape_, white, kAcross), description);
    // A page is no wider, and the picture's area grows with the square of its width.
    constexpr size_t kWidest = 4096;
    const size_t merged = CeilDiv(rows.cols(), kWidest);
    const size_t width = CeilDiv(rows.cols(), merged);
    const size_t thickness = std::max<size_t>(width / 128, 1);
    std::vector<float> stripes;
    for (size_t r = 0; r < rows.rows(); ++r) {
      std::vector<float> means;
      ForEachBlock(rows.cols(), merged, [&](size_t first, size_t count) {
        const std::span<const float> cells = rows.row(r).subspan(first, count);
        means.push_back(std::accumulate(cells.begin(), cells.end(), 0.0F) / count);
      });
      for (size_t line = 0; line < thickness; ++line)
        stripes.insert(stripes.end(), means.begin(), means.end());
    }
    return HtmlImage(PictureGrid({stripes.data(), 1, stripes.size(), stripes.size()},
                                 {rows.rows() * thickness, width}, white),
                     description);
  }

 private:
  ImageShape shape_;
};

std::string DiagnosesSection(const v1::TrainingSummary& training) {
  std::string items;
  for (const std::string& note : NotesOn(training)) items += "<li>" + EscapeHtml(note) + "</li>";
  if (!items.empty()) return HtmlSection("Diagnoses", "", "<ul>" + items + "</ul>");
  return HtmlSection(
      "Diagnoses",
      training.curve().empty()
          ? "Only training jobs make diagnoses."
          : "None: no dead or saturated units, no overfitting, and the chains mixed.",
      "");
}

std::string CurvesSection(const v1::TrainingSummary& training) {
  if (training.curve().empty()) {
    return HtmlSection("Learning curves", "Only training jobs record curves.", "");
  }
  std::string sections;
  for (const v1::TrainingSummary& earlier : training.earlier_stages())
    sections += CurvesSection(earlier);
  return sections +
         HtmlSection("Learning curves" + (training.stage().empty() ? "" : ": " + training.stage()),
                     "Quick estimates of the mean log-likelihood, in nats a row. The dashed line "
                     "marks the checkpoint that was kept.",
                     LearningCurves(training));
}

// A tenth of the cells are missing.
v1::Matrix WithHoles(const Cells& samples, RandomKey key) {
  Cells rows(samples.view().Slice(0, kAcross));
  for (size_t r = 0; r < rows.rows(); ++r) {
    for (size_t c = 0; c < rows.cols(); ++c) {
      if (key.With(r).With(c).Uniform() < 0.1) rows.Set(r, c, {});
    }
  }
  return wire::Pack(rows.view());
}

// As a picture if the model is binary or its rows are pictures, and otherwise as a table.
std::string ShowRows(const Pinned& pinned, const v1::Matrix& message,
                     std::string_view description) {
  wire::MatrixReader reader(message);
  const CellsView cells = reader.Read(0, reader.rows());
  RowEncoder encoder(pinned.columns, pinned.visible_units(), reader.head());
  if (pinned.columns.binary())
    return Painter(pinned).Paint(ToMatrix(encoder.Encode(cells, 0)), 1, description);
  const Cells dense(cells, pinned.columns.absent());
  if (pinned.columns.image.width != 0 && !pinned.columns.needs_text()) {
    const Matrix numbers = NumbersOf(DecodeRows(pinned.columns, encoder.Encode(cells, 0)).view());
    float white = 1e-30F;
    for (size_t r = 0; r < numbers.rows(); ++r)
      white =
          std::accumulate(numbers.row(r).begin(), numbers.row(r).end(), white, std::ranges::max);
    return Painter(pinned).Paint(numbers, white, description);
  }
  constexpr size_t kMostColumns = 60;
  const std::vector<std::string> names = pinned.columns.UsedNames();
  TextRows table(1 + std::min(kAcross, dense.rows()));
  for (size_t c = 0; c < std::min(kMostColumns, pinned.width()); ++c) {
    table[0].push_back(names.empty() ? std::to_string(c + 1) : names[c]);
    for (size_t r = 1; r < table.size(); ++r) {
      const Cell cell = dense.view().At(r - 1, encoder.SourceOf(c));
      table[r].push_back(cell.number && *cell.number != std::floor(*cell.number)
                             ? fmt::format("{:.5g}", *cell.number)
                             : cell.Label());
    }
  }
  return HtmlTable(table);
}

// Returns the samples.
v1::Matrix AddSamples(const Session& session, const Pinned& pinned, bool has_samples, uint64_t seed,
                      std::string& body) {
  if (!has_samples) {
    Matrix codes(4 * kAcross, pinned.hidden_units());
    for (size_t r = 0; r < codes.rows(); ++r) {
      for (size_t c = 0; c < codes.cols(); ++c)
        codes(r, c) = static_cast<float>(3 * RandomKey(seed).With(r).With(c).Normal());
    }
    v1::DecodeRequest decode;
    decode.set_model(pinned.reference);
    *decode.mutable_hidden() = wire::Pack(codes.view());
    v1::Matrix decoded = session.client.Call(&Client::Inference::Decode, decode).rows();
    body += HtmlSection(
        "Decoded codes",
        fmt::format(
            "This kind of model has no samples. These are random codes, decoded, with seed {}.",
            seed),
        ShowRows(pinned, decoded, "Decoded codes"));
    return decoded;
  }
  v1::SampleRequest sample;
  sample.set_model(pinned.reference);
  sample.set_count(4 * kAcross);
  sample.set_seed(seed);
  // The means of a picture are smoother. A table's would be no rows that it could have.
  const bool as_picture = pinned.columns.binary() || pinned.columns.image.width != 0;
  sample.set_probabilities(as_picture);
  v1::Matrix samples = session.client.Call(&Client::Inference::Sample, sample).rows();
  body += HtmlSection("Samples",
                      fmt::format("The {} at the last step of independent chains, with seed {}.",
                                  as_picture ? "means" : "states", seed),
                      ShowRows(pinned, samples, "Samples"));
  return samples;
}

std::string SectionsOnRows(const Session& session, const Pinned& pinned, uint64_t seed) {
  const Arguments& arguments = session.arguments;
  const Painter painter(pinned);
  std::string body;
  if (!arguments.file.empty()) {
    body += HtmlSection("Evaluation", std::filesystem::path(arguments.file).filename().native(),
                        HtmlFacts(FactsOfEvaluation(EvaluateFile(session, pinned))));
  }
  Model model = session.Download(pinned).model;
  const bool has_samples = model.machine->density() != nullptr;
  if (has_samples) body += CompareSamples(session, pinned, model, seed);
  std::string filters = SlidingFiltersSection(model);
  if (filters.empty()) {
    filters = HtmlSection(
        "Filters", "The weights of the strongest hidden units. White is positive, black negative.",
        painter.Paint(FilterPictures(model.machine->Filters(), 4 * kAcross), 1, "Filters"));
  }
  body += filters;
  model = {};

  const v1::Matrix samples = AddSamples(session, pinned, has_samples, seed, body);

  v1::ReconstructRequest reconstruct;
  reconstruct.set_model(pinned.reference);
  if (arguments.file.empty()) {
    *reconstruct.mutable_rows() = WithHoles(UnpackCells(samples), RandomKey(seed));
  } else {
    InputFile(session, pinned).Next(*reconstruct.mutable_rows(), kAcross);
  }
  const v1::Matrix restored =
      session.client.Call(&Client::Inference::Reconstruct, reconstruct).rows();
  body += HtmlSection("Reconstructions",
                      arguments.file.empty()
                          ? "Above, some of those with a tenth of their cells missing. Below, "
                            "their reconstructions."
                          : "Above, the file's first rows. Below, their reconstructions.",
                      ShowRows(pinned, reconstruct.rows(), "Rows") +
                          ShowRows(pinned, restored, "Their reconstructions"));
  return body;
}

}  // namespace

Outcome Report(const Session& session) {
  const Arguments& arguments = session.arguments;
  const Pinned pinned = session.Pin();
  const v1::TrainingSummary& training = pinned.detail.training();

  const uint64_t seed = arguments.seed ? *arguments.seed : FreshSeed();
  OutputFile output(arguments.output, ".html");

  std::string body =
      HtmlFacts(FactsOf(pinned)) + DiagnosesSection(training) + CurvesSection(training);
  if (!pinned.of_ratings()) body += SectionsOnRows(session, pinned, seed);
  output.file().Write(HtmlPage(pinned.reference, body));
  output.Commit();
  Outcome outcome{pinned.Identify(),
                  fmt::format("wrote a report on {} to {}", pinned.reference, arguments.output)};
  outcome.json.update({{"output", arguments.output}, {"seed", seed}});
  return outcome;
}

}  // namespace rbm::cli
