#include "core/table/formats/formats.h"
#include "core/table/formats/line_source.h"

namespace rbm {
namespace {

class FastaFormat : public TableFormat {
 public:
  FastaFormat(ByteSource& source, const ReadOptions& options) : lines_(source, options.encoding) {
    ReadSequence();
    waiting_ = ReadSequence();
    if (sequence_.empty()) Reject("line {}: the sequence is empty", line_);
    // Sites are matched by name, and a longer alignment would have all the names.
    if (const size_t expected = options.expected_columns;
        expected != 0 && sequence_.size() + 1 != expected &&
        sequence_.size() != options.expected_names.size()) {
      Reject("line {}: the sequence has {} sites, but the model has {}; use the same alignment",
             line_, sequence_.size(), expected - 1);
    }
    shape_ = {.columns = sequence_.size() + 1, .names = {"id"}, .aligned = true};
    for (size_t site = 1; site <= sequence_.size(); ++site)
      shape_.names.push_back(fmt::format("site{}", site));
  }

  const TableShape& shape() const override { return shape_; }

  CellsView Read(size_t count, std::vector<size_t>& lines) override {
    count = std::clamp<size_t>(kBlockTextBytes / sizeof(std::string) / shape_.columns, 1, count);
    cells_ = Cells(count, shape_.columns);
    for (; lines.size() < count && waiting_; waiting_ = ReadSequence()) {
      if (sequence_.size() + 1 != shape_.columns) {
        Reject("line {}: the sequence has {} sites, but the first has {}; align the sequences",
               line_, sequence_.size(), shape_.columns - 1);
      }
      cells_.Set(lines.size(), 0, {{}, name_});
      for (size_t site = 0; site < sequence_.size(); ++site) {
        // X is the code for an unknown residue.
        if (sequence_[site] != 'X' && sequence_[site] != '?')
          cells_.Set(lines.size(), site + 1, {{}, {&sequence_[site], 1}});
      }
      lines.push_back(line_);
    }
    return cells_.view().Slice(0, lines.size());
  }

 private:
  // Reads up to and including the next name. Returns whether a name came before.
  bool ReadSequence() {
    name_ = std::exchange(next_name_, "");
    line_ = std::exchange(next_line_, 0);
    sequence_.clear();
    while (const std::optional<std::string_view> line = lines_.Next()) {
      const size_t start = line->find_first_not_of(" \t");
      if (start == line->npos || (*line)[start] == ';') continue;
      if ((*line)[start] == '>') {
        constexpr size_t kLongestName = 1000;
        const std::string_view rest =
            line->substr(std::min(line->size(), line->find_first_not_of("> \t")));
        next_name_ = rest.substr(0, rest.find_first_of(" \t"));
        if (next_name_.size() > kLongestName)
          Reject("line {}: the name is past the limit of {} bytes", lines_.number(), kLongestName);
        next_line_ = lines_.number();
        break;
      }
      Append(*line);
    }
    return line_ != 0;
  }

  void Append(std::string_view line) {
    for (size_t at = 0; at < line.size(); ++at) {
      const char c = line[at];
      if (c == ' ' || c == '\t') continue;
      if (c >= 'a' && c <= 'z') {
        sequence_ += static_cast<char>(c - 'a' + 'A');
      } else if ((c >= 'A' && c <= 'Z') || c == '-' || c == '.' || c == '*' || c == '?') {
        sequence_ += c == '.' ? '-' : c;
      } else {
        Reject("line {}, column {}: {} is no residue or gap", lines_.number(), at + 1,
               Quote(line.substr(at, 1)));
      }
      if (sequence_.size() == kMaxColumns)
        Reject("line {}: the sequence is past the limit of {} sites", line_, kMaxColumns - 1);
    }
  }

  LineSource lines_;
  TableShape shape_;
  Cells cells_;
  // The sequence that has been read, and whether it is yet to be given out.
  std::string name_;
  std::string sequence_;
  size_t line_ = 0;
  bool waiting_ = false;
  std::string next_name_;
  size_t next_line_ = 0;
};

}  // namespace

// A table's first cell may begin with ">" too, as in ">50K", but then its next line is no sequence.
bool IsFasta(std::string_view start) {
  start.remove_prefix(std::min(start.size(), start.find_first_not_of("\xef\xbb\xbf \t\r\n")));
  const size_t second = start.find_first_not_of("\r\n", start.find_first_of("\r\n"));
  if (!start.starts_with('>') || second == start.npos) return false;
  const std::string_view line = start.substr(second, start.find_first_of("\r\n", second) - second);
  return line.starts_with(';') || line.find_first_of(",;|>=<") == line.npos;
}

std::unique_ptr<TableFormat> OpenFasta(ByteSource& source, const ReadOptions& options) {
  return std::make_unique<FastaFormat>(source, options);
}

}  // namespace rbm
