#include "core/table/formats/sequences.h"

#include <unordered_map>

#include "core/table/cell_text.h"
#include "core/table/formats/formats.h"
#include "core/table/formats/line_source.h"

namespace rbm {
namespace {

// From the place `first` in the line on.
void AppendResidues(std::string_view line, size_t first, size_t line_number, Sequence& sequence) {
  for (size_t at = first; at < line.size(); ++at) {
    const char c = line[at];
    if (c == ' ' || c == '\t') continue;
    if (!(c >= 'a' && c <= 'z') && !(c >= 'A' && c <= 'Z') && c != '-' && c != '.' && c != '*' &&
        c != '?') {
      Reject("line {}, column {}: {} is no residue or gap", line_number, at + 1,
             Quote(line.substr(at, 1)));
    }
    sequence.residues += c;
    if (sequence.residues.size() == kMaxColumns) {
      Reject("line {}: the sequence is past the limit of {} sites", sequence.line, kMaxColumns - 1);
    }
  }
}

std::string NameAtStartOf(std::string_view text, size_t line_number) {
  constexpr size_t kLongestName = 1000;
  const std::string_view name = text.substr(0, text.find_first_of(" \t"));
  if (name.size() > kLongestName)
    Reject("line {}: the name is past the limit of {} bytes", line_number, kLongestName);
  return std::string(name);
}

// HH-suite writes predicted structures into A3M files, as if they were sequences.
bool IsAnnotation(const std::string& name) {
  return name == "ss_pred" || name == "ss_conf" || name == "ss_dssp" || name == "sa_dssp";
}

class FastaReader {
 public:
  FastaReader(ByteSource& source, const std::string& encoding) : lines_(source, encoding) {}

  bool Next(Sequence& sequence) {
    do {
      sequence = std::exchange(next_, {});
      ReadThroughNextName(sequence);
    } while ((sequence.line == 0 && next_.line != 0) || IsAnnotation(sequence.name));
    return sequence.line != 0;
  }

 private:
  void ReadThroughNextName(Sequence& sequence) {
    while (const std::optional<std::string_view> line = lines_.Next()) {
      const std::string_view text = Trimmed(*line);
      if (text.empty() || text[0] == ';' || text[0] == '#') continue;
      if (text[0] == '>') {
        next_.line = lines_.number();
        next_.name = NameAtStartOf(
            text.substr(std::min(text.size(), text.find_first_not_of("> \t"))), next_.line);
        return;
      }
      if (!IsAnnotation(sequence.name)) AppendResidues(*line, 0, lines_.number(), sequence);
    }
  }

  LineSource lines_;
  // Only its name has been read.
  Sequence next_;
};

// Each sequence may go on in later blocks of lines, so the file is held whole.
std::vector<Sequence> ReadStockholm(ByteSource& source, const std::string& encoding) {
  LineSource lines(source, encoding);
  std::vector<Sequence> sequences;
  std::unordered_map<std::string, size_t> places;
  bool ended = false;
  while (const std::optional<std::string_view> line = lines.Next()) {
    const std::string_view text = Trimmed(*line);
    if (text.empty()) continue;
    if (ended) Reject("line {}: a second alignment begins; keep one in each file", lines.number());
    ended = text == "//";
    if (ended || text[0] == '#') continue;
    const std::string name = NameAtStartOf(text, lines.number());
    const auto [place, is_new] = places.emplace(name, sequences.size());
    if (is_new) sequences.push_back({name, "", lines.number()});
    AppendResidues(*line, text.data() - line->data() + name.size(), lines.number(),
                   sequences[place->second]);
  }
  if (!ended) Reject("the Stockholm file is cut short: it does not end in //");
  return sequences;
}

std::string_view AfterLine(std::string_view text) {
  return FromFirstWord(text.substr(std::min(text.size(), text.find_first_of("\r\n"))));
}

}  // namespace

// A table's first cell may begin with ">" too, as in ">50K", but then its next line is no sequence.
bool IsFasta(std::string_view start) {
  for (start = FromFirstWord(start); start.starts_with('#') || start.starts_with(';');)
    start = AfterLine(start);
  const std::string_view rest = AfterLine(start);
  if (!start.starts_with('>') || rest.empty()) return false;
  const std::string_view line = rest.substr(0, rest.find_first_of("\r\n"));
  return line.starts_with(';') || line.find_first_of(",;|>=<") == line.npos;
}

bool IsStockholm(std::string_view start) { return FromFirstWord(start).starts_with("# STOCKHOLM"); }

NextSequence ReadSequences(ByteSource& source, const std::string& encoding) {
  constexpr size_t kBytesToTell = 256;
  if (!IsStockholm(source.Peek(kBytesToTell))) {
    return [reader = std::make_shared<FastaReader>(source, encoding)](Sequence& sequence) {
      return reader->Next(sequence);
    };
  }
  return [all = ReadStockholm(source, encoding), next = size_t{0}](Sequence& sequence) mutable {
    if (next == all.size()) return false;
    sequence = std::move(all[next++]);
    return true;
  };
}

}  // namespace rbm
