#include <nlohmann/json.hpp>
#include <unordered_map>

#include "core/table/formats/formats.h"
#include "core/table/formats/line_source.h"

namespace rbm {
namespace {

using nlohmann::json;

constexpr std::string_view kOneObjectARow =
    "JSON must have one flat object for each row, as pandas writes with orient='records'";

// Cuts the text into its objects, since the library can only parse a whole document at once.
class ObjectSource {
 public:
  ObjectSource(ByteSource& bytes, const std::string& encoding) : text_(bytes, encoding) {}

  // Where the latest object begins.
  size_t line() const { return object_line_; }

  // Empty at the end. Valid until the next call.
  std::string_view Next() {
    object_.clear();
    while (true) {
      if (piece_.empty()) piece_ = text_.Read();
      if (piece_.empty()) break;
      const char c = piece_[0];
      piece_.remove_prefix(1);
      line_ += c == '\n' ? 1 : 0;
      if (object_.empty() && c != '{') {
        PassOver(c);
      } else if (Append(c)) {
        return object_;
      }
    }
    if (!object_.empty() || in_array_) Reject("the JSON is cut short after line {}", line_);
    return {};
  }

 private:
  void PassOver(char c) {
    if (c == (in_array_ ? ']' : '[')) {
      in_array_ = !in_array_;
    } else if (std::string_view(" \t\r\n,").find(c) == std::string_view::npos) {
      Reject("line {}: {}", line_, kOneObjectARow);
    }
  }

  // Returns whether the object is complete.
  bool Append(char c) {
    if (object_.empty()) object_line_ = line_;
    if (object_.size() == kMaxLineBytes)
      Reject("line {}: the object is past the limit of {} MiB", line(), kMaxLineBytes >> 20);
    if (!quoted_ && !object_.empty() && (c == '{' || c == '['))
      Reject("line {} has a nested value; {}", line_, kOneObjectARow);
    object_ += c;
    if (std::exchange(escaped_, false)) return false;
    escaped_ = quoted_ && c == '\\';
    quoted_ ^= c == '"';
    // JSON has no NaN, but Python writes it for a missing number.
    if (!quoted_ && c == 'N' && object_.ends_with("NaN"))
      object_.replace(object_.size() - 3, 3, "null");
    return !quoted_ && c == '}';
  }

  TextSource text_;
  std::string_view piece_;
  std::string object_;
  size_t line_ = 1;
  size_t object_line_ = 0;
  bool in_array_ = false;
  bool quoted_ = false;
  bool escaped_ = false;
};

// Hands over each field of a flat object. Unlike the library's values, it keeps a number's digits.
class FieldReader : public json::json_sax_t {
 public:
  using Take = std::function<void(const std::string& name, const Cell& cell)>;

  FieldReader(size_t line, const Take& take) : line_(line), take_(take) {}

  bool key(std::string& name) override {
    name_ = name;
    return true;
  }
  bool null() override { return Give({}); }
  bool boolean(bool value) override { return Give({value ? 1 : 0, value ? "true" : "false"}); }
  bool number_integer(int64_t value) override { return GiveWhole(value); }
  bool number_unsigned(uint64_t value) override { return GiveWhole(value); }
  bool number_float(double value, const std::string& digits) override {
    const bool spelled =
        (digits.ends_with('0') && !digits.ends_with(".0")) || std::abs(value) > 0x1p24;
    return Give({value, spelled ? std::string_view(digits) : ""});
  }
  bool string(std::string& text) override { return Give({{}, text}); }
  bool binary(json::binary_t& /*bytes*/) override { return true; }
  bool start_object(size_t /*size*/) override { return true; }
  bool end_object() override { return true; }
  bool start_array(size_t /*size*/) override { return true; }
  bool end_array() override { return true; }
  bool parse_error(size_t /*position*/, const std::string& token,
                   const json::exception& /*error*/) override {
    Reject("line {}: the object is not valid JSON at {}", line_, Quote(token));
  }

 private:
  bool Give(const Cell& cell) {
    take_(name_, cell);
    return true;
  }
  template <typename Whole>
  bool GiveWhole(Whole value) {
    const auto number = static_cast<double>(value);
    return Give({number, std::abs(number) > 0x1p24 ? std::to_string(value) : ""});
  }

  size_t line_;
  const Take& take_;
  std::string name_;
};

// Returns the object's length, which is 0 at the end of the file.
size_t ReadObject(ObjectSource& objects, const FieldReader::Take& take) {
  const std::string_view text = objects.Next();
  FieldReader fields(objects.line(), take);
  if (!text.empty()) json::sax_parse(text, &fields);
  return text.size();
}

class JsonFormat : public TableFormat {
 public:
  // A record may leave out its missing cells, so only a pass over all of them finds the columns.
  JsonFormat(ByteSource& source, const ReadOptions& options) {
    source.PrepareToRewind();
    const FieldReader::Take note_name = [&](const std::string& name, const Cell& /*cell*/) {
      if (!places_.try_emplace(name, places_.size()).second) return;
      shape_.names.push_back(name.empty() ? fmt::format("column {}", places_.size()) : name);
      if (places_.size() > kMaxColumns) Reject("there are over {} columns", kMaxColumns);
    };
    for (ObjectSource all(source, options.encoding); ReadObject(all, note_name) != 0;) {
    }
    shape_.columns = places_.size();
    if (shape_.columns == 0) Reject("the file has no rows");
    source.Rewind();
    objects_ = std::make_unique<ObjectSource>(source, options.encoding);
  }

  const TableShape& shape() const override { return shape_; }

  CellsView Read(size_t count, std::vector<size_t>& lines) override {
    cells_ = Cells(TextRowsPerBlock(shape_.columns, count), shape_.columns);
    std::vector<size_t> latest_rows(shape_.columns, SIZE_MAX);
    const FieldReader::Take set = [&](const std::string& name, const Cell& cell) {
      const auto place = places_.find(name);
      if (place == places_.end()) Reject("the file has changed while it was being read");
      if (std::exchange(latest_rows[place->second], lines.size()) == lines.size())
        Reject("line {}: the object has {} twice", objects_->line(), Quote(name));
      cells_.Set(lines.size(), place->second, cell);
    };
    for (size_t bytes = 0; lines.size() < cells_.rows() && bytes < kBlockTextBytes;) {
      const size_t length = ReadObject(*objects_, set);
      if (length == 0) break;
      bytes += length;
      lines.push_back(objects_->line());
    }
    return cells_.view().Slice(0, lines.size());
  }

 private:
  std::unique_ptr<ObjectSource> objects_;
  std::unordered_map<std::string, size_t> places_;
  TableShape shape_;
  Cells cells_;
};

}  // namespace

// A table's first cell may begin with a bracket too, as a name in SQL or an interval does.
bool IsJson(std::string_view start) {
  start = FromFirstWord(start);
  const std::string_view inside = FromFirstWord(start.substr(std::min<size_t>(1, start.size())));
  if (start.starts_with('{')) return inside.starts_with('"') || inside.starts_with('}');
  if (!start.starts_with('[') || inside.empty()) return false;
  const size_t close = inside.find_first_of("])");
  const bool is_list = close != inside.npos && inside[close] == ']' &&
                       inside.substr(0, close).find(',') != inside.npos;
  return inside[0] == '{' || inside[0] == '[' || inside[0] == ']' || is_list;
}

std::unique_ptr<TableFormat> OpenJson(ByteSource& source, const ReadOptions& options) {
  return std::make_unique<JsonFormat>(source, options);
}

}  // namespace rbm
