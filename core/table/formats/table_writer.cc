#include "core/table/formats/table_writer.h"

#include <fcntl.h>

#include <array>
#include <charconv>
#include <cmath>
#include <numeric>

#include "core/base/error.h"
#include "core/table/formats/byte_source.h"
#include "core/table/formats/csv_escape.h"
#include "core/table/formats/picture.h"

namespace rbm {
namespace {

// An id that has lost digits is another id.
void RefuseToRound(std::string_view text) {
  const std::optional<double> number = ParseNumber(text);
  if (!number || *number != std::floor(*number) || !std::isfinite(*number)) return;
  const bool has_all_digits = text.find_first_not_of("-0123456789") == text.npos;
  if (std::abs(*number) < 0x1p53 ? static_cast<float>(*number) != *number : has_all_digits)
    Reject("{} has more digits than a .npy of floats can hold; write a .csv file", Quote(text));
}

class NpyWriter : public TableWriter {
 public:
  NpyWriter(File& file, bool scalar) : file_(file), scalar_(scalar) { file_.Write(Header()); }

  void Write(const CellsView& cells) override {
    for (const uint32_t code : cells.codes) {
      if (code != 0) RefuseToRound(cells.words[code - 1].text);
    }
    const bool plain = !cells.has_text() && !cells.numbers.packed();
    const Matrix numbers = plain ? Matrix() : NumbersOf(cells);
    const ConstMatrixView rows = plain ? cells.numbers.floats() : numbers.view();
    if (rows.stride == rows.cols) {
      file_.Write(BytesOf(std::span(rows.data, rows.rows * rows.cols)));
    } else {
      file_.Write(UnpaddedBytes(Matrix(rows)));
    }
    // The disk then works while more rows come, and leaves little for the sync at the end.
    sync_file_range(file_.descriptor(), 0, 0, SYNC_FILE_RANGE_WRITE);
    rows_ += rows.rows;
    cols_ = rows.cols;
  }

  void Finish() override { file_.WriteAt(0, Header()); }

 private:
  // Of one length for any shape, so that it can be written again once the shape is known.
  std::string Header() const {
    constexpr uint16_t kLength = 118;
    const std::string fields =
        fmt::format("{{'descr': '<f4', 'fortran_order': False, 'shape': ({},{}), }}", rows_,
                    scalar_ ? "" : fmt::format(" {}", cols_));
    return fmt::format("\x93NUMPY{}{:<{}}\n", BytesOf(std::array<uint16_t, 2>{1, kLength}), fields,
                       kLength - 1);
  }

  File& file_;
  bool scalar_;
  size_t rows_ = 0;
  size_t cols_ = 0;
};

class CsvWriter : public TableWriter {
 public:
  CsvWriter(File& file, const std::vector<std::string>& names) : file_(file) {
    std::string header;
    for (const std::string& name : names) header += EscapeCell(name) + ',';
    if (!header.empty()) header.back() = '\n';
    file_.Write(header);
  }

  void Write(const CellsView& cells) override {
    std::string text;
    for (size_t r = 0; r < cells.rows(); ++r) {
      for (size_t c = 0; c < cells.cols(); ++c) {
        const float value = cells.numbers.At(r, c);
        if (cells.CodeAt(r, c) != 0) {
          text += EscapeCell(cells.TextAt(r, c));
        } else if (!std::isnan(value)) {
          // Whole numbers are often codes, which an exponent would disguise.
          std::array<char, 64> digits;
          const bool whole = std::abs(value) >= 1e5F && std::abs(value) < 1e16F;
          text.append(digits.data(), (whole ? std::to_chars(digits.begin(), digits.end(), value,
                                                            std::chars_format::fixed)
                                            : std::to_chars(digits.begin(), digits.end(), value))
                                         .ptr);
        }
        text += ',';
      }
      text.back() = '\n';
    }
    file_.Write(text);
  }

 private:
  File& file_;
};

class PngWriter : public TableWriter {
 public:
  PngWriter(File& file, const OutputShape& shape)
      : file_(file), image_(shape.image), white_(shape.white) {}

  void Write(const CellsView& cells) override {
    const Matrix numbers = NumbersOf(cells);
    const ConstMatrixView rows = numbers.view();
    cols_ = rows.cols;
    for (size_t r = 0; r < rows.rows && values_.size() < kMaxPictures * cols_; ++r) {
      values_.insert(values_.end(), rows.row(r).begin(), rows.row(r).end());
    }
  }

  void Finish() override {
    if (white_ == 0)
      white_ = std::accumulate(values_.begin(), values_.end(), 1e-30F, std::ranges::max);
    file_.Write(
        PictureGrid({values_.data(), values_.size() / cols_, cols_, cols_}, image_, white_));
  }

 private:
  File& file_;
  ImageShape image_;
  float white_;
  size_t cols_ = 1;
  std::vector<float> values_;
};

}  // namespace

std::string OutputExtension(const std::filesystem::path& path) {
  return path == kStandardStream ? ".csv" : LowerExtension(path);
}

std::unique_ptr<TableWriter> MakeTableWriter(const std::filesystem::path& path, File& file,
                                             const OutputShape& shape) {
  const std::string extension = OutputExtension(path);
  if (extension == ".npy") return std::make_unique<NpyWriter>(file, shape.scalar);
  if (extension == ".csv") return std::make_unique<CsvWriter>(file, shape.names);
  if (extension == ".png" && !shape.scalar) return std::make_unique<PngWriter>(file, shape);
  Reject("cannot tell what to write to {}; end its name in {}", path.string(),
         shape.scalar ? ".npy or .csv" : ".npy, .csv or .png");
}

}  // namespace rbm
