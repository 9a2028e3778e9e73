#include "core/io/table_writer.h"

#include <array>
#include <charconv>

#include "core/base/error.h"
#include "core/io/cell_text.h"
#include "core/io/picture.h"

namespace rbm {
namespace {

class NpyWriter : public TableWriter {
 public:
  NpyWriter(File& file, bool scalar) : file_(file), scalar_(scalar) { file_.Write(Header()); }

  void Write(ConstMatrixView rows) override {
    std::string bytes;
    for (size_t r = 0; r < rows.rows; ++r) bytes += BytesOf(rows.row(r));
    file_.Write(bytes);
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

  void Write(ConstMatrixView rows) override {
    std::string text;
    for (size_t r = 0; r < rows.rows; ++r) {
      for (const float value : rows.row(r)) {
        std::array<char, 32> digits;
        text.append(digits.data(), std::to_chars(digits.begin(), digits.end(), value).ptr) += ',';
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
  PngWriter(File& file, const Columns& columns)
      : file_(file), image_(columns.image), white_(columns.scale) {}

  void Write(ConstMatrixView rows) override {
    cols_ = rows.cols;
    for (size_t r = 0; r < rows.rows && values_.size() < kMaxPictures * cols_; ++r) {
      values_.insert(values_.end(), rows.row(r).begin(), rows.row(r).end());
    }
  }

  void Finish() override {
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

std::unique_ptr<TableWriter> MakeTableWriter(const std::filesystem::path& path, File& file,
                                             const OutputShape& shape) {
  const std::string extension = LowerExtension(path);
  if (extension == ".npy") return std::make_unique<NpyWriter>(file, shape.scalar);
  if (extension == ".csv") return std::make_unique<CsvWriter>(file, shape.columns.names);
  if (extension == ".png" && !shape.scalar) return std::make_unique<PngWriter>(file, shape.columns);
  Reject("cannot tell what to write to {}; end its name in {}", path.string(),
         shape.scalar ? ".npy or .csv" : ".npy, .csv or .png");
}

}  // namespace rbm
