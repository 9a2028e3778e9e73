#include "client/cli/html.h"

#include <absl/strings/escaping.h>
#include <absl/strings/str_replace.h>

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
.columns { display: grid; grid-template-columns: repeat(auto-fill, minmax(16rem, 1fr)); gap: 1rem }
figure { margin: 0 } figcaption { font-size: 14px; overflow-wrap: anywhere }
svg text { font-size: 13px; fill: #4a5565 }
)";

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

}  // namespace rbm::cli
