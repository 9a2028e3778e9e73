#include "client/cli/charts.h"

#include <cmath>

namespace rbm::cli {
namespace {

constexpr const char* kBlue = "#2563eb";
constexpr const char* kOrange = "#d97706";

// Maps values onto pixels.
struct Axis {
  double low;
  double high;
  double low_pixel;
  double high_pixel;

  double At(double value) const {
    return std::lerp(low_pixel, high_pixel, (value - low) / (high - low));
  }

  // About five round values.
  std::vector<double> Ticks() const {
    const double rough = (high - low) / 5;
    double step = std::pow(10, std::floor(std::log10(rough)));
    step *= rough > 3.5 * step ? 5 : rough > 1.5 * step ? 2 : 1;
    std::vector<double> ticks;
    for (int i = 0; i < 12; ++i) {
      const double tick = (std::ceil(low / step) + i) * step;
      if (tick <= high) ticks.push_back(tick);
    }
    return ticks;
  }
};

Axis AxisOver(const Matrix& rows, const Matrix& samples, size_t column, double from, double to) {
  double low = 0;
  double high = 0;
  for (const Matrix* points : {&rows, &samples}) {
    for (size_t r = 0; r < points->rows(); ++r) {
      low = std::min<double>(low, (*points)(r, column));
      high = std::max<double>(high, (*points)(r, column));
    }
  }
  return {low - 1e-6, high + 1e-6, from, to};
}

}  // namespace

std::string LearningCurves(const v1::TrainingSummary& training) {
  const auto& curve = training.curve();
  std::vector<double> scores;
  for (const v1::Checkpoint& point : curve) {
    scores.push_back(point.train_log_likelihood());
    if (point.has_valid_log_likelihood()) scores.push_back(point.valid_log_likelihood());
  }
  const auto [lowest, highest] = std::ranges::minmax(scores);
  const double margin = 0.06 * (highest - lowest) + 0.01;
  const Axis x{0, curve.rbegin()->epochs() * 1.02, 60, 790};
  const Axis y{lowest - margin, highest + margin, 300, 30};

  std::string svg =
      R"(<svg viewBox="0 0 800 345" role="img" aria-label="Log-likelihood by epoch">)";
  const auto label = [&svg](double left, double top, const char* anchor, const std::string& text) {
    svg += fmt::format(R"(<text x="{:.1f}" y="{:.1f}" text-anchor="{}">{}</text>)", left, top,
                       anchor, text);
  };
  for (const double tick : y.Ticks()) {
    svg += fmt::format(R"(<path d="M60 {:.1f}H790" stroke="#e3e7ec"/>)", y.At(tick));
    label(52, y.At(tick) + 4, "end", fmt::format("{:.6g}", tick));
  }
  for (const double tick : x.Ticks()) label(x.At(tick), 320, "middle", fmt::format("{:.6g}", tick));
  label(425, 340, "middle", "epochs");
  svg += fmt::format(R"(<path d="M{:.1f} 30V300" stroke="#4a5565" stroke-dasharray="4"/>)",
                     x.At(training.chosen().epochs()));

  const auto draw = [&](const char* name, const char* colour, double legend_left,
                        double (v1::Checkpoint::*score)() const) {
    std::string points;
    svg += fmt::format(R"(<g fill="{}">)", colour);
    for (const v1::Checkpoint& point : curve) {
      const double left = x.At(point.epochs());
      const double top = y.At((point.*score)());
      points += fmt::format("{:.1f},{:.1f} ", left, top);
      svg +=
          fmt::format(R"(<circle cx="{:.1f}" cy="{:.1f}" r="3.5"><title>{:.2f}</title></circle>)",
                      left, top, (point.*score)());
    }
    svg += fmt::format(R"(<circle cx="{}" cy="12" r="5"/></g>)", legend_left);
    svg += fmt::format(R"(<polyline points="{}" fill="none" stroke="{}" stroke-width="2"/>)",
                       points, colour);
    label(legend_left + 10, 16, "start", name);
  };
  draw("training", kBlue, 66, &v1::Checkpoint::train_log_likelihood);
  if (curve[0].has_valid_log_likelihood())
    draw("validation", kOrange, 160, &v1::Checkpoint::valid_log_likelihood);
  return svg + "</svg>";
}

std::string Scatter(const Matrix& rows, const Matrix& samples) {
  const Axis x = AxisOver(rows, samples, 0, 10, 790);
  const Axis y = AxisOver(rows, samples, 1, 440, 10);
  std::string svg = R"(<svg viewBox="0 0 800 450" role="img" aria-label="Samples over the rows">)";
  for (const auto& [points, colour] : {std::pair(&rows, kBlue), std::pair(&samples, kOrange)}) {
    svg += fmt::format(R"(<g fill="{}" fill-opacity="0.45">)", colour);
    for (size_t r = 0; r < points->rows(); ++r) {
      svg += fmt::format(R"(<circle cx="{:.0f}" cy="{:.0f}" r="3"/>)", x.At((*points)(r, 0)),
                         y.At((*points)(r, 1)));
    }
    svg += "</g>";
  }
  return svg + "</svg>";
}

std::string PairedBars(const std::vector<std::string>& labels, std::span<const double> of_rows,
                       std::span<const double> of_samples, double width) {
  constexpr double kFloor = 100;
  const Axis y{0, std::max({std::ranges::max(of_rows), std::ranges::max(of_samples), 1e-9}), kFloor,
               2};
  const double room = width / labels.size();
  std::string svg = fmt::format(R"(<svg viewBox="0 0 {} 120" role="img">)", width);
  for (size_t k = 0; k < labels.size(); ++k) {
    svg += fmt::format("<g><title>{}: {:.1f}% of the rows, {:.1f}% of the samples</title>",
                       EscapeHtml(labels[k]), 100 * of_rows[k], 100 * of_samples[k]);
    for (const auto& [share, colour, offset] :
         {std::tuple(of_rows[k], kBlue, 0.08), std::tuple(of_samples[k], kOrange, 0.5)}) {
      svg +=
          fmt::format(R"(<rect x="{:.1f}" y="{:.1f}" width="{:.1f}" height="{:.1f}" fill="{}"/>)",
                      (k + offset) * room, y.At(share), 0.42 * room, kFloor - y.At(share), colour);
    }
    svg += "</g>";
  }
  return svg +
         fmt::format(
             R"(<text y="116">{}</text><text x="{}" y="116" text-anchor="end">{}</text></svg>)",
             EscapeHtml(labels.front()), width,
             labels.size() == 1 ? "" : EscapeHtml(labels.back()));
}

}  // namespace rbm::cli
