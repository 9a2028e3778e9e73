#include <cmath>

#include "client/cli/commands.h"
#include "client/cli/evaluation.h"
#include "client/cli/files.h"
#include "client/cli/html.h"
#include "core/base/random.h"
#include "core/io/picture.h"
#include "proto/wire/matrix_writer.h"

namespace rbm::cli {
namespace {

constexpr size_t kAcross = 12;

// Pictures go in a grid. Other rows go one under another, as stripes.
class Painter {
 public:
  explicit Painter(const Pinned& pinned) : shape_(pinned.columns.image) {
    constexpr size_t kSmallestPicture = 8;
    const auto side = static_cast<size_t>(std::sqrt(pinned.visible_units()));
    const bool square = side * side == pinned.visible_units() && side >= kSmallestPicture;
    if (shape_.width == 0 && square && pinned.columns.names.empty()) shape_ = {side, side};
  }

  std::string Paint(const Matrix& rows, float white, std::string_view description) const {
    if (shape_.width != 0)
      return HtmlImage(PictureGrid(rows.view(), shape_, white, kAcross), description);
    const size_t thickness = std::clamp<size_t>(rows.cols() / 128, 1, 32);
    std::vector<float> stripes;
    for (size_t line = 0; line < rows.rows() * thickness; ++line) {
      stripes.insert(stripes.end(), rows.row(line / thickness).begin(),
                     rows.row(line / thickness).end());
    }
    return HtmlImage(PictureGrid({stripes.data(), 1, stripes.size(), stripes.size()},
                                 {rows.rows() * thickness, rows.cols()}, white),
                     description);
  }

 private:
  ImageShape shape_;
};

std::string DiagnosesSection(const v1::TrainingSummary& training) {
  std::string items;
  for (const v1::Diagnosis& diagnosis : training.diagnoses()) {
    items += "<li>" + EscapeHtml(diagnosis.message()) + "</li>";
  }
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
  return HtmlSection("Learning curves",
                     "Quick estimates of the mean log-likelihood, in nats a row. The dashed line "
                     "marks the checkpoint that was kept.",
                     LearningCurves(training));
}

// A tenth of the cells are flipped.
v1::Matrix Damaged(const Matrix& samples, float scale, RandomKey key) {
  Matrix rows(samples.view().Slice(0, kAcross));
  for (size_t r = 0; r < rows.rows(); ++r) {
    for (size_t c = 0; c < rows.cols(); ++c) {
      const bool on = key.With(r).With(c).With(0).Uniform() * scale < rows(r, c);
      rows(r, c) = on != (key.With(r).With(c).With(1).Uniform() < 0.1) ? scale : 0;
    }
  }
  return wire::Pack(rows.view());
}

// In the model's order of columns and its units, as the reconstructions are.
Matrix AsTheModelSees(const v1::Matrix& message, const Pinned& pinned) {
  const Matrix rows = Unpack(message);
  RowEncoder encoder(pinned.columns, pinned.visible_units(), rows.cols(),
                     {message.column_names().begin(), message.column_names().end()});
  const RowsView units = encoder.Encode(rows.view(), 0);
  Matrix seen(units.rows(), units.cols());
  for (size_t r = 0; r < seen.rows(); ++r) {
    for (size_t c = 0; c < seen.cols(); ++c) seen(r, c) = units.At(r, c) * pinned.columns.scale;
  }
  return seen;
}

}  // namespace

Outcome Report(const Session& session) {
  const Arguments& arguments = session.arguments;
  const Pinned pinned = session.Pin();
  const v1::TrainingSummary& training = pinned.detail.training();
  const float scale = pinned.columns.scale;
  const uint64_t seed = arguments.seed ? *arguments.seed : FreshSeed();
  const Painter painter(pinned);
  OutputFile output(arguments.output, ".html");

  std::string body =
      HtmlFacts(FactsOf(pinned)) + DiagnosesSection(training) + CurvesSection(training);
  if (!arguments.file.empty()) {
    body += HtmlSection("Evaluation", std::filesystem::path(arguments.file).filename().native(),
                        HtmlFacts(FactsOfEvaluation(EvaluateFile(session, pinned))));
  }
  body += HtmlSection(
      "Filters", "The weights of the strongest hidden units. White is positive, black negative.",
      painter.Paint(FilterPictures(session.Download(pinned).model.rbm.transposed, 4 * kAcross), 1,
                    "Filters"));

  v1::SampleRequest sample;
  sample.set_model(pinned.reference);
  sample.set_count(4 * kAcross);
  sample.set_seed(seed);
  sample.set_probabilities(true);
  const Matrix samples = Unpack(session.client.Call(&Client::Inference::Sample, sample).rows());
  body += HtmlSection(
      "Samples", fmt::format("p(v|h) at the last step of independent chains, with seed {}.", seed),
      painter.Paint(samples, scale, "Samples"));

  v1::ReconstructRequest reconstruct;
  reconstruct.set_model(pinned.reference);
  if (arguments.file.empty()) {
    *reconstruct.mutable_rows() = Damaged(samples, scale, RandomKey(seed));
  } else {
    InputFile(session, pinned).Next(*reconstruct.mutable_rows(), kAcross);
  }
  const Matrix restored =
      Unpack(session.client.Call(&Client::Inference::Reconstruct, reconstruct).rows());
  body += HtmlSection(
      "Reconstructions",
      arguments.file.empty()
          ? "Above, samples with a tenth of their cells flipped. Below, their reconstructions."
          : "Above, the file's first rows. Below, their reconstructions.",
      painter.Paint(AsTheModelSees(reconstruct.rows(), pinned), scale, "Rows") +
          painter.Paint(restored, scale, "Their reconstructions"));

  output.file().Write(HtmlPage(pinned.reference, body));
  output.Commit();
  Outcome outcome{pinned.Identify(),
                  fmt::format("wrote a report on {} to {}", pinned.reference, arguments.output)};
  outcome.json.update({{"output", arguments.output}, {"seed", seed}});
  return outcome;
}

}  // namespace rbm::cli
