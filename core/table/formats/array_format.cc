#include <charconv>
#include <cstring>

#include "core/base/element_type.h"
#include "core/base/error.h"
#include "core/kernels/packing.h"
#include "core/table/formats/formats.h"

namespace rbm {
namespace {

using Kind = ElementType::Kind;

constexpr std::string_view kNpyMagic = "\x93NUMPY";

struct ArrayHeader {
  ElementType type;
  std::vector<size_t> extents{};
  bool column_major = false;
  float divisor = 1;
};

std::string_view Whole(std::string_view bytes, size_t count) {
  if (bytes.size() < count) Reject("the file is cut short: it ends before its array does");
  return bytes;
}

std::string_view ReadExactly(ByteSource& source, size_t count) {
  return Whole(source.Read(count), count);
}

class ArrayFormat : public TableFormat {
 public:
  ArrayFormat(ByteSource& source, ArrayHeader header, const ReadOptions& options)
      : source_(source), header_(std::move(header)) {
    std::vector<size_t>& extents = header_.extents;
    if (extents.empty()) Reject("the array is a single number, not a table");
    if (extents.size() == 1 && extents[0] == options.expected_columns) {
      extents.insert(extents.begin(), 1);
    }
    rows_ = extents[0];
    shape_.columns = 1;
    std::vector<size_t> sides;
    for (const size_t extent : std::span(extents).subspan(1)) {
      if (extent == 0) Reject("the array has no columns");
      if (extent > kMaxColumns || (shape_.columns *= extent) > kMaxColumns) {
        Reject("the array's rows are past the limit of {} columns", kMaxColumns);
      }
      if (extent > 1) sides.push_back(extent);
    }
    if (sides.size() == 2) shape_.image = {sides[0], sides[1]};
    if (sides.size() == 3) {
      shape_.image = sides[0] < std::min(sides[1], sides[2])
                         ? ImageShape{sides[1], sides[2], sides[0], true}
                         : ImageShape{sides[0], sides[1], sides[2]};
    }
    if (rows_ > SIZE_MAX / RowBytes()) Reject("the array's shape is too large for any file");
    // A row of a column-major array is spread over the whole file.
    if (header_.column_major) columns_ = Whole(source.Map(rows_ * RowBytes()), rows_ * RowBytes());
  }

  const TableShape& shape() const override { return shape_; }

  CellsView Read(size_t count, std::vector<size_t>& /*lines*/) override {
    count = std::min(count, rows_ - next_row_);
    if (block_.rows() != count) block_ = Matrix(count, shape_.columns);
    const MatrixView rows = block_.view();
    digits_.clear();
    if (count == 0 && !source_.Peek(1).empty()) Reject("there are bytes past the array's end");
    if (header_.column_major) {
      if (count != 0) ReadColumns(rows);
    } else {
      for (size_t r = 0; r < count; ++r) {
        Convert(ReadExactly(source_, RowBytes()).data(), rows.row(r), r * shape_.columns, 1);
        if (header_.divisor == 1) continue;
        for (float& value : rows.row(r)) value /= header_.divisor;
      }
    }
    next_row_ += count;
    if (digits_.empty()) return {rows};
    spelled_ = Cells(CellsView{rows});
    for (const auto& [cell, digits] : digits_)
      spelled_.Set(cell / shape_.columns, cell % shape_.columns, {{}, digits});
    return spelled_.view();
  }

 private:
  size_t RowBytes() const { return shape_.columns * header_.type.bytes; }

  // A whole number that a float would round keeps its digits as text. The cells of the values are
  // `stride` apart in the block.
  void Convert(const char* elements, std::span<float> values, size_t first_cell, size_t stride) {
    const ElementType type = header_.type;
    ToFloats(type, elements, values);
    constexpr float kLargestExact = 0x1p24F - 1;
    if (type.bytes < (type.kind == Kind::kFloat ? 8 : 4) ||
        !FindOutside(values, -kLargestExact, kLargestExact))
      return;
    for (size_t i = 0; i < values.size(); ++i) {
      if (!(std::abs(values[i]) > kLargestExact)) continue;
      std::string digits = WholeDigitsOf(type, elements + i * type.bytes);
      if (!digits.empty()) digits_.emplace_back(first_cell + i * stride, std::move(digits));
    }
  }

  void ReadColumns(MatrixView rows) {
    std::vector<float> values(rows.rows);
    for (size_t stored = 0; stored < shape_.columns; ++stored) {
      size_t column = 0;
      size_t rest = stored;
      for (const size_t extent : std::span(header_.extents).subspan(1)) {
        column = column * extent + rest % extent;
        rest /= extent;
      }
      const size_t offset = (stored * rows_ + next_row_) * header_.type.bytes;
      Convert(columns_.data() + offset, values, column, shape_.columns);
      for (size_t r = 0; r < rows.rows; ++r) rows.row(r)[column] = values[r];
    }
  }

  ByteSource& source_;
  ArrayHeader header_;
  TableShape shape_;
  size_t rows_ = 0;
  size_t next_row_ = 0;
  Matrix block_;
  std::vector<std::pair<size_t, std::string>> digits_;
  Cells spelled_;
  std::string_view columns_;
};

// The text after `key` in the header, which is a Python dictionary.
std::string_view ValueOf(std::string_view header, std::string_view key) {
  const size_t colon = header.find(':', header.find(key));
  const size_t start = colon == header.npos ? colon : header.find_first_not_of(' ', colon + 1);
  if (start == header.npos) Reject("the .npy header has no {}", key);
  return header.substr(start);
}

ElementType NpyType(std::string_view value) {
  if (value.starts_with('[')) Reject("the array has named fields; save it as plain numbers or CSV");
  const std::string_view code = value.substr(1, value.find(value[0], 1) - 1);
  const char letter = code.size() > 1 ? code[1] : '?';
  if (letter == 'O') Reject("the array holds pickled objects; save it as plain numbers or CSV");
  if (letter == 'c') Reject("the array holds complex numbers; save their real parts");
  const size_t bytes = code.size() == 3 ? code[2] - '0' : 0;
  if (bytes == 1 || bytes == 2 || bytes == 4 || bytes == 8) {
    const bool big_endian = code[0] == '>';
    if (letter == 'u' || letter == 'b') return {Kind::kUnsigned, bytes, big_endian};
    if (letter == 'i') return {Kind::kSigned, bytes, big_endian};
    if (letter == 'f' && bytes > 1) return {Kind::kFloat, bytes, big_endian};
  }
  Reject("the array's type {} is no integer, boolean or float of up to 64 bits", Quote(code));
}

std::vector<size_t> NpyExtents(std::string_view value) {
  constexpr size_t kMostDimensions = 64;
  std::vector<size_t> extents;
  while (value.starts_with('(') || value.starts_with(',')) {
    value.remove_prefix(std::min(value.size(), value.find_first_not_of(' ', 1)));
    if (value.starts_with(')')) break;
    const auto [end, error] = std::from_chars(value.begin(), value.end(), extents.emplace_back());
    if (error != std::errc() || extents.size() > kMostDimensions)
      Reject("the .npy shape is malformed");
    value.remove_prefix(end - value.begin());
    // Python 2 wrote long integers with a suffix.
    value.remove_prefix(std::min(value.size(), value.find_first_not_of("L ")));
  }
  if (!value.starts_with(')')) Reject("the .npy shape is malformed");
  return extents;
}

std::optional<ElementType> IdxType(char code) {
  switch (code) {
    case 0x08:
      return ElementType{Kind::kUnsigned, 1, true};
    case 0x09:
      return ElementType{Kind::kSigned, 1, true};
    case 0x0b:
      return ElementType{Kind::kSigned, 2, true};
    case 0x0c:
      return ElementType{Kind::kSigned, 4, true};
    case 0x0d:
      return ElementType{Kind::kFloat, 4, true};
    case 0x0e:
      return ElementType{Kind::kFloat, 8, true};
    default:
      return std::nullopt;
  }
}

}  // namespace

bool IsNpy(std::string_view start) { return start.starts_with(kNpyMagic); }

bool IsIdx(std::string_view start) {
  return start.size() >= 4 && start[0] == 0 && start[1] == 0 && IdxType(start[2]);
}

std::unique_ptr<TableFormat> OpenNpy(ByteSource& source, const ReadOptions& options) {
  const int version = static_cast<uint8_t>(ReadExactly(source, 8)[kNpyMagic.size()]);
  if (version < 1 || version > 3) Reject("the .npy format {} is not known", version);
  const std::string_view length_bytes = ReadExactly(source, version == 1 ? 2 : 4);
  uint32_t length = 0;
  std::memcpy(&length, length_bytes.data(), length_bytes.size());
  if (length > 1 << 20) Reject("the .npy header is too long for an array of plain numbers");
  const std::string_view text = ReadExactly(source, length);
  ArrayHeader header{NpyType(ValueOf(text, "descr")), NpyExtents(ValueOf(text, "shape")),
                     ValueOf(text, "fortran_order").starts_with("True")};
  return std::make_unique<ArrayFormat>(source, std::move(header), options);
}

std::unique_ptr<TableFormat> OpenIdx(ByteSource& source, const ReadOptions& options) {
  const std::string magic(ReadExactly(source, 4));
  ArrayHeader header{IdxType(magic[2]).value()};
  for (size_t d = 0; d < static_cast<uint8_t>(magic[3]); ++d) {
    size_t extent = 0;
    for (const char byte : ReadExactly(source, 4))
      extent = extent << 8 | static_cast<uint8_t>(byte);
    header.extents.push_back(extent);
  }
  const bool image_bytes = header.type.kind == Kind::kUnsigned && header.extents.size() > 1;
  if (image_bytes && !options.raw_image_bytes) header.divisor = 255;
  return std::make_unique<ArrayFormat>(source, std::move(header), options);
}

}  // namespace rbm
