#include "core/table/formats/logo.h"

#include <array>
#include <numeric>

#include "core/base/log_sum.h"
#include "core/table/formats/picture.h"

namespace rbm {
namespace {

constexpr size_t kLetterWidth = 24;
constexpr size_t kLogoHeight = 72;
constexpr size_t kMargin = 14;

// Letters are stretched to any height, so they are strokes and not a font. Each pair of digits is a
// point, from 0 to 4 across and from 0 to 6 down, and a space lifts the pen.
constexpr std::array<std::string_view, 26> kStrokes{"062046 1434",
                                                    "06003041423303 3344453606",
                                                    "4130100105163645",
                                                    "06003041453606",
                                                    "40000646 0333",
                                                    "400006 0333",
                                                    "41301001051636454323",
                                                    "0006 4046 0343",
                                                    "1030 2026 1636",
                                                    "404536160504",
                                                    "0006 400346",
                                                    "000646",
                                                    "0600234046",
                                                    "06004640",
                                                    "100105163645413010",
                                                    "06003041423303",
                                                    "100105163645413010 2446",
                                                    "06003041423303 2346",
                                                    "413010010213334445361605",
                                                    "0040 2026",
                                                    "000516364540",
                                                    "002640",
                                                    "0016233640",
                                                    "0046 4006",
                                                    "002340 2326",
                                                    "00400646"};

char Capital(char c) { return c >= 'a' && c <= 'z' ? static_cast<char>(c - 'a' + 'A') : c; }
bool IsCapital(char c) { return c >= 'A' && c <= 'Z'; }
char InitialOf(const std::string& letter) { return letter.empty() ? '-' : Capital(letter[0]); }

// The usual colours of the bases. Other letters take them in turn.
Colour ColourOf(char letter) {
  constexpr std::array<Colour, 4> kColours{
      {{16, 140, 60}, {30, 90, 200}, {235, 150, 10}, {205, 35, 45}}};
  const size_t base = std::string_view("ACGTU").find(letter);
  return kColours.at(base == std::string_view::npos ? static_cast<uint8_t>(letter) % kColours.size()
                                                    : std::min<size_t>(base, 3));
}

// The point is in the units of the strokes. Whatever is no letter is a dash.
bool IsInked(char letter, double x, double y) {
  constexpr double kHalfWidth = 0.55;
  const std::string_view strokes = IsCapital(letter) ? kStrokes.at(letter - 'A') : "0343";
  for (size_t at = 0; at + 3 < strokes.size(); at += strokes[at + 2] == ' ' ? 3 : 2) {
    if (strokes[at + 2] == ' ') continue;
    const double across = strokes[at + 2] - strokes[at];
    const double down = strokes[at + 3] - strokes[at + 1];
    const double from_x = x - (strokes[at] - '0');
    const double from_y = y - (strokes[at + 1] - '0');
    const double along =
        std::clamp((from_x * across + from_y * down) / (across * across + down * down), 0.0, 1.0);
    if (std::hypot(from_x - along * across, from_y - along * down) < kHalfWidth) return true;
  }
  return false;
}

void DrawLetter(char letter, size_t left, size_t top, size_t height, Canvas& canvas) {
  for (size_t y = 0; y < height; ++y) {
    for (size_t x = 0; x < kLetterWidth; ++x) {
      if (IsInked(letter, 5.4 * (x + 0.5) / kLetterWidth - 0.7, 7.2 * (y + 0.5) / height - 0.6))
        canvas.At(top + y, left + x) = ColourOf(letter);
    }
  }
}

}  // namespace

std::vector<double> Motifs::ChancesAt(size_t filter, size_t place) const {
  const std::span<const float> weights =
      filters.row(filter).subspan(place * letters.size(), letters.size());
  std::vector<double> chances(weights.begin(), weights.end());
  Normalize(chances);
  return chances;
}

std::string Motifs::Consensus(size_t filter) const {
  std::string consensus;
  for (size_t place = 0; place < places(); ++place) {
    const std::vector<double> chances = ChancesAt(filter, place);
    const auto best = std::ranges::max_element(chances);
    const char letter = InitialOf(letters[best - chances.begin()]);
    consensus += *best > 0.5 || !IsCapital(letter) ? letter : static_cast<char>(letter - 'A' + 'a');
  }
  return consensus;
}

std::string Motifs::Logos() const {
  constexpr size_t kComfortableWidth = 1400;
  constexpr size_t kMostPixels = size_t{1} << 24;
  constexpr Colour kBaseline{150, 150, 150};
  const size_t tile_width = places() * kLetterWidth + kMargin;
  const size_t tile_height = kLogoHeight + kMargin;
  const size_t shown = std::min(filters.rows, kMostPixels / (tile_width * tile_height));
  const size_t across = std::clamp<size_t>(kComfortableWidth / tile_width, 1, shown);
  Canvas canvas(CeilDiv(shown, across) * tile_height + kMargin, across * tile_width + kMargin,
                {255, 255, 255});
  std::vector<size_t> order(letters.size());
  for (size_t filter = 0; filter < shown; ++filter) {
    const size_t floor = (filter / across + 1) * tile_height;
    for (size_t place = 0; place < places(); ++place) {
      const size_t left = filter % across * tile_width + kMargin + place * kLetterWidth;
      std::fill_n(&canvas.At(floor, left), kLetterWidth, kBaseline);
      const std::vector<double> chances = ChancesAt(filter, place);
      double information = 1;
      for (const double chance : chances) {
        if (chance > 0 && chance < 1)
          information += chance * std::log(chance) / std::log(chances.size());
      }
      std::iota(order.begin(), order.end(), 0);
      std::ranges::stable_sort(order, {}, [&](size_t letter) { return chances[letter]; });
      for (size_t top = floor; const size_t letter : order) {
        const auto height =
            static_cast<size_t>(kLogoHeight * std::max(information, 0.0) * chances[letter]);
        top -= height;
        DrawLetter(InitialOf(letters[letter]), left, top, height, canvas);
      }
    }
  }
  return canvas.Png();
}

}  // namespace rbm
