#include <array>
#include <numeric>

#include "core/base/error.h"
#include "core/table/formats/formats.h"
#include "core/table/formats/sequences.h"

namespace rbm {
namespace {

constexpr std::string_view kBases = "ACGTU";
// IUPAC's codes for any base, and for one of two or three.
constexpr std::string_view kUncertainBases = "NRYKMSWBDHV";

bool IsLowerCase(char c) { return c >= 'a' && c <= 'z'; }
char UpperCase(char c) { return IsLowerCase(c) ? static_cast<char>(c - 'a' + 'A') : c; }
// As A2M, A3M and Stockholm write what lies between the sites.
bool IsInsert(char c) { return IsLowerCase(c) || c == '.'; }

// What a first pass over the sequences shows.
struct Census {
  explicit Census(const NextSequence& next) {
    for (Sequence sequence; next(sequence); ++sequences) {
      const std::string& residues = sequence.residues;
      const size_t matches = residues.size() - std::ranges::count_if(residues, IsInsert);
      if (sequences == 0) {
        if (residues.empty()) Reject("line {}: the sequence is empty", sequence.line);
        first_line = sequence.line;
        first_length = residues.size();
        first_matches = matches;
      }
      same_lengths &= residues.size() == first_length;
      same_matches &= matches == first_matches;
      for (const char c : residues) ++counts.at(c);
    }
    if (sequences == 0) Reject("the file has no rows");
  }

  size_t Count(char first, char last) const {
    return std::accumulate(counts.begin() + first, counts.begin() + last + 1, size_t{0});
  }

  // In plain FASTA, small letters are masked residues, and their number differs among sequences of
  // one length. A model's number of sites settles the matter.
  bool HasInserts(size_t expected_sites) const {
    if (same_lengths && first_length == expected_sites) return false;
    if (same_matches && first_matches == expected_sites) return true;
    return Count('a', 'z') != 0 && Count('A', 'Z') != 0 && (same_matches || !same_lengths);
  }

  bool HoldsNucleotides() const {
    size_t bases = 0;
    for (const char base : std::string(kBases) + 'N')
      bases += counts.at(base) + counts.at(base - 'A' + 'a');
    return 20 * bases >= 19 * (Count('A', 'Z') + Count('a', 'z'));
  }

  size_t sequences = 0;
  size_t first_line = 0;
  size_t first_length = 0;
  size_t first_matches = 0;
  bool same_lengths = true;
  bool same_matches = true;
  std::array<size_t, 128> counts{};
};

// The letters that stand for missing cells. A model's categories show best what its letters mean.
std::string UnknownResidues(const Census& census, const ReadOptions& options) {
  const auto& known = options.known_categories;
  const std::string alphabet = std::string(kBases).append(kUncertainBases).append("-*");
  const bool nucleotides =
      known.empty() ? census.HoldsNucleotides()
                    : std::ranges::all_of(known, [&](const auto& label) {
                        return label.size() == 1 && alphabet.find(label) != alphabet.npos;
                      });
  std::string unknown = "X?";
  for (const char code : kUncertainBases) {
    if (nucleotides && !known.contains({code})) unknown += code;
  }
  return unknown;
}

class AlignmentFormat : public TableFormat {
 public:
  AlignmentFormat(ByteSource& source, const ReadOptions& options) {
    source.PrepareToRewind();
    const Census census(ReadSequences(source, options.encoding));
    source.Rewind();
    next_ = ReadSequences(source, options.encoding);
    const size_t expected = options.expected_columns;
    has_inserts_ = census.HasInserts(expected - 1);
    unknown_ = UnknownResidues(census, options);
    const size_t sites = has_inserts_ ? census.first_matches : census.first_length;
    // Sites are matched by name, and a longer alignment would have all the names.
    if (expected != 0 && sites + 1 != expected && sites != options.expected_names.size()) {
      Reject("line {}: the sequence has {} sites, but the model has {}; use the same alignment",
             census.first_line, sites, expected - 1);
    }
    if (has_inserts_ && expected == 0)
      options.on_note("small letters and dots are taken for inserts, as in A2M, and left out");
    shape_ = {.columns = sites + 1, .names = {"id"}, .aligned = true, .has_text = true};
    for (size_t site = 1; site <= sites; ++site)
      shape_.names.push_back(fmt::format("site{}", site));
  }

  const TableShape& shape() const override { return shape_; }

  CellsView Read(size_t count, std::vector<size_t>& lines) override {
    cells_ = Cells(TextRowsPerBlock(shape_.columns, count), shape_.columns);
    for (Sequence sequence; lines.size() < cells_.rows() && next_(sequence);) {
      std::string& residues = sequence.residues;
      if (has_inserts_) std::erase_if(residues, IsInsert);
      if (residues.size() + 1 != shape_.columns) {
        Reject("line {}: the sequence has {} sites, but the first has {}; align the sequences",
               sequence.line, residues.size(), shape_.columns - 1);
      }
      cells_.Set(lines.size(), 0, {{}, sequence.name});
      for (size_t site = 0; site < residues.size(); ++site) {
        const char residue = residues[site] == '.' ? '-' : UpperCase(residues[site]);
        if (unknown_.find(residue) == unknown_.npos)
          cells_.Set(lines.size(), site + 1, {{}, {&residue, 1}});
      }
      lines.push_back(sequence.line);
    }
    return cells_.view().Slice(0, lines.size());
  }

 private:
  NextSequence next_;
  bool has_inserts_ = false;
  std::string unknown_;
  TableShape shape_;
  Cells cells_;
};

}  // namespace

bool IsAlignment(std::string_view start) { return IsFasta(start) || IsStockholm(start); }

std::unique_ptr<TableFormat> OpenAlignment(ByteSource& source, const ReadOptions& options) {
  return std::make_unique<AlignmentFormat>(source, options);
}

}  // namespace rbm
