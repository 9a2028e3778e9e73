#include "client/cli/html.h"

#include <absl/strings/escaping.h>
#include <absl/strings/str_replace.h>

#include <cmath>

namespace rbm::cli {
namespace {

constexpr const char* kStyle = R"(
body { font: 16px/1.5 system-ui, sans-serif; color: #1c2430; background: #fff;
       max-width: 54rem; margin: 2rem auto; padding: 0 1rem }
h2 { margin: 2.2rem 0 0 } p { margin: .3rem 0 .8rem; color: #4a5565 }
th { text-align: left; vertical-align: top; padding-right: 1.5rem; white-space: nowrap }
td { overflow-wrap: anywhere }
.rows { overflow-x: auto; margin-bottom: 1rem; font-size: 14px }
.rows td { white-space: nowrap; padding-right: 1rem; border-top: 1px solid #e3e7ec }
img, svg { width: 100% } img { image-rendering: pixelated }
svg text { font-size: 13px; fill: #4a5565 }
)";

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

}  // namespace

std::string EscapeHtml(std::string_view text) {
  return absl::StrReplaceAll(std::string(text),
                             {{"&", "&amp;"}, {"<", "&lt;"}, {">", "&gt;"}, {"\"", "&quot;"}});
}

std::string HtmlPage(std::string_view title, std::string_view body) {
  return fmt::format(R"(<!doctype html>
<html lang="en"><head><meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>{0}</title><style>{1}</style></head>
<body><h1>{0}</h1>
{2}</body></html>
)",
                     EscapeHtml(title), kStyle, body);
}

std::string HtmlSection(std::string_view heading, std::string_view caption, std::string_view body) {
  return fmt::format("<h2>{}</h2><p>{}</p>\n{}\n", EscapeHtml(heading), EscapeHtml(caption), body);
}

std::string HtmlFacts(const TextRows& facts) {
  std::string rows;
  for (const auto& fact : facts) {
    rows +=
        fmt::format("<tr><th>{}</th><td>{}</td></tr>\n", EscapeHtml(fact[0]), EscapeHtml(fact[1]));
  }
  return "<table>\n" + rows + "</table>\n";
}

std::string HtmlTable(const TextRows& rows) {
  std::string html = R"(<div class="rows"><table>)";
  for (const auto& row : rows) {
    html += "<tr>";
    for (const std::string& cell : row)
      html += fmt::format("<{0}>{1}</{0}>", &row == rows.data() ? "th" : "td", EscapeHtml(cell));
    html += "</tr>\n";
  }
  return html + "</table></div>\n";
}

std::string HtmlImage(std::string_view png, std::string_view description) {
  return fmt::format(R"(<img alt="{}" src="data:image/png;base64,{}">)", EscapeHtml(description),
                     absl::Base64Escape(std::string(png)));
}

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
  draw("training", "#2563eb", 66, &v1::Checkpoint::train_log_likelihood);
  if (curve[0].has_valid_log_likelihood())
    draw("validation", "#d97706", 160, &v1::Checkpoint::valid_log_likelihood);
  return svg + "</svg>";
}

}  // namespace rbm::cli
