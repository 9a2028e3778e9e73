#include "core/table/formats/picture.h"

#include <png.h>

#include <cmath>
#include <numeric>

#include "core/base/eigen.h"
#include "core/base/error.h"

namespace rbm {
namespace {

size_t SquareSide(size_t area) { return static_cast<size_t>(std::ceil(std::sqrt(area))); }

std::string EncodePng(const std::vector<uint8_t>& pixels, size_t height, size_t width) {
  png_image image{};
  image.version = PNG_IMAGE_VERSION;
  image.height = height;
  image.width = width;
  image.format = PNG_FORMAT_GRAY;
  png_alloc_size_t size = PNG_IMAGE_PNG_SIZE_MAX(image);
  std::string png(size, '\0');
  if (png_image_write_to_memory(&image, png.data(), &size, 0, pixels.data(), 0, nullptr) == 0) {
    Fail(ErrorKind::kInternal, "cannot make a PNG: {}", image.message);
  }
  png.resize(size);
  return png;
}

}  // namespace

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

  std::vector<uint8_t> pixels(height * width, kGapShade);
  for (size_t r = 0; r < rows.rows; ++r) {
    for (size_t c = 0; c < rows.cols; ++c) {
      const auto shade =
          std::lround(255 * std::fmin(std::fmax(rows.row(r)[c] / white, 0.0F), 1.0F));
      const size_t top = r / across * tile_height + kGap + c / shape.width * zoom;
      const size_t left = r % across * tile_width + kGap + c % shape.width * zoom;
      for (size_t y = top; y < top + zoom; ++y) std::fill_n(&pixels[y * width + left], zoom, shade);
    }
  }
  return EncodePng(pixels, height, width);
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
