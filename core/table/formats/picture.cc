#include "core/table/formats/picture.h"

#include <png.h>

#include <cmath>
#include <numeric>

#include "core/base/eigen.h"
#include "core/base/error.h"

namespace rbm {
namespace {

size_t SquareSide(size_t area) { return static_cast<size_t>(std::ceil(std::sqrt(area))); }

Colour ColourAt(std::span<const float> row, const ImageShape& shape, size_t pixel, float white) {
  const auto shade = [&](float value) {
    return static_cast<uint8_t>(std::lround(255 * std::fmin(std::fmax(value / white, 0.0F), 1.0F)));
  };
  const auto in = [&](size_t channel) { return row[shape.IndexOf(0, pixel, channel)]; };
  if (shape.channels == 3 || shape.channels == 4) return {shade(in(0)), shade(in(1)), shade(in(2))};
  float sum = 0;
  for (size_t channel = 0; channel < shape.channels; ++channel) sum += in(channel);
  const uint8_t grey = shade(sum / shape.channels);
  return {grey, grey, grey};
}

}  // namespace

std::string Canvas::Png() const {
  std::vector<uint8_t> greys;
  if (std::ranges::all_of(pixels_, [](Colour c) { return c[0] == c[1] && c[1] == c[2]; }))
    std::ranges::transform(pixels_, std::back_inserter(greys), [](Colour c) { return c[0]; });
  const void* pixels = greys.empty() ? static_cast<const void*>(pixels_.data()) : greys.data();
  png_image image{};
  image.version = PNG_IMAGE_VERSION;
  image.height = pixels_.size() / width_;
  image.width = width_;
  image.format = greys.empty() ? PNG_FORMAT_RGB : PNG_FORMAT_GRAY;
  png_alloc_size_t size = PNG_IMAGE_PNG_SIZE_MAX(image);
  std::string png(size, '\0');
  if (png_image_write_to_memory(&image, png.data(), &size, 0, pixels, 0, nullptr) == 0) {
    Fail(ErrorKind::kInternal, "cannot make a PNG: {}", image.message);
  }
  png.resize(size);
  return png;
}

std::string PictureGrid(ConstMatrixView rows, ImageShape shape, float white, size_t across) {
  if (shape.width == 0) shape = {CeilDiv(rows.cols, SquareSide(rows.cols)), SquareSide(rows.cols)};
  if (across == 0) across = SquareSide(rows.rows);
  constexpr size_t kGap = 2;
  constexpr uint8_t kGapShade = 96;
  // Viewers blur small pictures when they enlarge them.
  constexpr size_t kComfortableSide = 64;
  const size_t zoom = std::max<size_t>(1, kComfortableSide / std::max(shape.height, shape.width));
  const size_t tile_height = shape.height * zoom + kGap;
  const size_t tile_width = shape.width * zoom + kGap;
  const size_t height = CeilDiv(rows.rows, across) * tile_height + kGap;
  const size_t width = across * tile_width + kGap;

  Canvas canvas(height, width, {kGapShade, kGapShade, kGapShade});
  for (size_t r = 0; r < rows.rows; ++r) {
    for (size_t c = 0; c < rows.cols / shape.channels; ++c) {
      const Colour colour = ColourAt(rows.row(r), shape, c, white);
      const size_t top = r / across * tile_height + kGap + c / shape.width * zoom;
      const size_t left = r % across * tile_width + kGap + c % shape.width * zoom;
      for (size_t y = top; y < top + zoom; ++y) std::fill_n(&canvas.At(y, left), zoom, colour);
    }
  }
  return canvas.Png();
}

Matrix FilterPictures(const Matrix& transposed_weights, size_t at_most) {
  const auto weights = AsEigen(transposed_weights.view());
  const Eigen::VectorXf strength = weights.rowwise().squaredNorm();
  std::vector<size_t> order(weights.rows());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, [&](size_t a, size_t b) { return strength[a] > strength[b]; });

  Matrix pictures(std::min(at_most, order.size()), weights.cols());
  for (size_t r = 0; r < pictures.rows(); ++r) {
    const auto filter = weights.row(order[r]).array();
    AsEigen(pictures.view()).row(r) = filter / (2 * filter.abs().maxCoeff() + 1e-30F) + 0.5F;
  }
  return pictures;
}

}  // namespace rbm
