#include "client/cli/report_samples.h"

#include <numeric>

#include "client/cli/charts.h"
#include "client/cli/files.h"
#include "core/model/populations.h"
#include "core/model/queries.h"
#include "proto/wire/matrix_reader.h"

namespace rbm::cli {
namespace {

// Fewer for a very wide model, whose report must stay small and quick.
size_t PointsFor(const Model& model) {
  return std::clamp<size_t>((size_t{1} << 21) / model.Width(), 32, 1000);
}

States StatesOf(const Model& model, const v1::Matrix& message, RandomKey key) {
  wire::MatrixReader reader(message);
  RowEncoder encoder(model.columns, model.visible().size(), reader.head());
  const States drawn =
      Binarize(model.visible(), encoder.Encode(reader.Read(0, reader.rows()), 0), key, 0);
  Matrix rows = ToMatrix(drawn.view());
  const std::vector<float>& means = model.machine->base_means();
  // A picture needs no more than quick draws.
  model.machine->DrawHoles(rows.view(), means.empty() ? NeutralMeans(model.visible()) : means, key,
                           {});
  States states = model.visible().MakeStates(rows.rows());
  CopyRows(rows.view(), states.view());
  return states;
}

// Files are often sorted, so the rows are picked from all over it. Each has had the same chance.
States RowsOfFile(const Session& session, const Pinned& pinned, const Model& model, RandomKey key) {
  States picked = model.visible().MakeStates(PointsFor(model));
  InputFile input(session, pinned);
  size_t seen = 0;
  for (v1::Matrix chunk; input.Next(chunk, RowsPerBlock(model.Width()));) {
    const States rows = StatesOf(model, chunk, key.With(seen));
    for (size_t r = 0; r < rows.rows(); ++r, ++seen) {
      const size_t place = seen < picked.rows() ? seen : key.With(seen).bits() % (seen + 1);
      if (place < picked.rows()) CopyRows(rows.view().Slice(r, 1), picked.view().Slice(place, 1));
    }
  }
  return States(std::as_const(picked).view().Slice(0, std::min(seen, picked.rows())));
}

std::string PopulationsSection(const Model& model, RowsView rows, bool from_file,
                               RowsView samples) {
  PopulationMap map = MapPopulations(model, rows, samples);
  const std::vector<float>& own_shares = model.machine->clusters().shares;
  if (!from_file) map.row_shares.assign(own_shares.begin(), own_shares.end());
  std::string body = Scatter(map.rows, map.samples);
  std::vector<std::string> labels(map.row_shares.size());
  for (size_t k = 0; k < labels.size(); ++k) labels[k] = fmt::format("cluster {}", k + 1);
  if (!labels.empty()) body += PairedBars(labels, map.row_shares, map.sample_shares, 800);
  return HtmlSection(
      "Populations",
      fmt::format("{} samples in orange over {} in blue, on the first two principal components. "
                  "Below, each cluster's share of both.",
                  samples.rows(),
                  from_file ? "the file's rows" : "draws from the training rows' clusters"),
      body);
}

// Levels hold about equal shares, so many of them are spread over bins of equal width. The last
// half percent on each side joins the outer bins.
std::vector<double> Binned(const NumberLevels& levels, std::span<const double> shares, size_t bins,
                           double low, double high) {
  constexpr size_t kPoints = 16;
  std::vector<double> binned(bins);
  for (size_t k = 0; k < levels.list.size(); ++k) {
    for (size_t point = 0; point < kPoints; ++point) {
      const double place = (levels.Draw(k, (point + 0.5) / kPoints) - low) / (high - low);
      binned[static_cast<size_t>(std::clamp(place * bins, 0.0, bins - 1.0))] += shares[k] / kPoints;
    }
  }
  return binned;
}

double Quantile(const NumberLevels& levels, double share) {
  double left = share * levels.Count();
  size_t k = 0;
  while (k + 1 < levels.list.size() && left > levels.list[k].count) left -= levels.list[k++].count;
  const Level& level = levels.list[k];
  return std::lerp(level.low, level.high, std::min(left / level.count, 1.0));
}

std::string BarsOf(const Column& column, std::vector<double> real, std::vector<double> sampled) {
  constexpr size_t kBins = 24;
  constexpr double kWidth = 300;
  std::vector<std::string> labels = UnitLabels(column);
  const NumberLevels& levels = column.levels;
  if (column.type == ColumnType::kBinary) {
    labels = column.words.empty() ? std::vector<std::string>{"0", "1"} : column.words;
    real.insert(real.begin(), 1 - real[0]);
    sampled.insert(sampled.begin(), 1 - sampled[0]);
  }
  if (!levels.list.empty()) labels.resize(levels.list.size());
  const bool has_ranges =
      std::ranges::any_of(levels.list, [](const Level& level) { return level.low != level.high; });
  if (has_ranges && Quantile(levels, 0.005) < Quantile(levels, 0.995)) {
    const double low = Quantile(levels, 0.005);
    const double high = Quantile(levels, 0.995);
    real = Binned(levels, real, kBins, low, high);
    sampled = Binned(levels, sampled, kBins, low, high);
    labels.resize(kBins);
    for (size_t bin = 0; bin < kBins; ++bin)
      labels[bin] = ValueIn(column, levels.Nearest(std::lerp(low, high, (bin + 0.5) / kBins)));
  }
  return PairedBars(labels, std::span(real).first(labels.size()),
                    std::span(sampled).first(labels.size()), kWidth);
}

std::vector<double> MeansOf(RowsView rows) {
  std::vector<double> means(rows.cols());
  for (size_t r = 0; r < rows.rows(); ++r) {
    for (size_t u = 0; u < means.size(); ++u)
      means[u] += rows.At(r, u) / static_cast<double>(rows.rows());
  }
  return means;
}

std::string ColumnsSection(const Model& model, const std::vector<double>& real, bool from_file,
                           RowsView samples) {
  constexpr size_t kMostColumns = 60;
  constexpr size_t kMostBars = 200;
  const std::vector<double> sampled = MeansOf(samples);
  std::string figures;
  model.columns.ForEachUsed(sampled.size(), [&](const Column& column, size_t used, size_t unit) {
    if (used >= kMostColumns || column.type == ColumnType::kGaussian || column.units() > kMostBars)
      return;
    const auto own = [&](const std::vector<double>& all) {
      return std::vector(all.begin() + unit, all.begin() + unit + column.units());
    };
    figures += fmt::format(
        "<figure><figcaption>{}</figcaption>{}</figure>\n",
        EscapeHtml(column.name.empty() ? fmt::format("column {}", used + 1) : column.name),
        BarsOf(column, own(real), own(sampled)));
  });
  if (figures.empty()) return "";
  return HtmlSection(
      "Columns",
      fmt::format(
          "The shares of each column's values: in blue of {}, and in orange of the samples.",
          from_file ? "the file's rows" : "the training rows"),
      R"(<div class="columns">)" + figures + "</div>");
}

}  // namespace

std::string CompareSamples(const Session& session, const Pinned& pinned, const Model& model,
                           uint64_t seed) {
  const bool from_file = !session.arguments.file.empty();
  const Mixture& clusters = model.machine->clusters();
  if (!from_file && clusters.empty()) return "";
  const RandomKey key(seed);
  const States rows = from_file ? RowsOfFile(session, pinned, model, key)
                                : DrawFromMixture({model.visible(), clusters}, clusters.shares,
                                                  PointsFor(model), key);
  v1::SampleRequest request;
  request.set_model(pinned.reference);
  request.set_count(PointsFor(model));
  request.set_seed(seed);
  const States samples =
      StatesOf(model, session.client.Call(&Client::Inference::Sample, request).rows(), key);

  std::string sections = PopulationsSection(model, rows.view(), from_file, samples.view());
  const bool is_matrix = model.columns.binary() && !model.columns.has_words();
  const std::vector<float>& means = model.machine->base_means();
  if (is_matrix || !model.columns.image.empty() || (!from_file && means.empty())) return sections;
  return sections + ColumnsSection(model,
                                   from_file ? MeansOf(rows.view())
                                             : std::vector<double>(means.begin(), means.end()),
                                   from_file, samples.view());
}

}  // namespace rbm::cli
