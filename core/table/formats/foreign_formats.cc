#include <array>

#include "core/base/error.h"
#include "core/table/cell_text.h"
#include "core/table/formats/formats.h"

namespace rbm {
namespace {

using namespace std::string_view_literals;

struct Signature {
  // The file begins with the first, and has the second somewhere in its start.
  std::string_view magic;
  std::string_view inside;
  std::string_view name;
  // A line of Python.
  std::string_view reader;
};

// The first that fits counts.
constexpr auto kSignatures = std::to_array<Signature>({
    {"PAR1\x15", "", "a Parquet file", "pandas.read_parquet(path)"},
    {"ARROW1\0"sv, "", "a Feather or Arrow file", "pandas.read_feather(path)"},
    {"FEA1\0"sv, "", "a Feather file", "pandas.read_feather(path)"},
    {"\xff\xff\xff\xff", "", "an Arrow stream", "pyarrow.ipc.open_stream(path).read_pandas()"},
    {"\x89HDF", "", "an HDF5 file", "pandas.read_hdf(path), or h5py.File(path)[name][:]"},
    {"MATLAB 7.3 MAT", "", "a MATLAB file in HDF5", "h5py.File(path)[name][:]"},
    {"MATLAB 5.0 MAT", "", "a MATLAB file", "scipy.io.loadmat(path)[name]"},
    {"%%MatrixMarket", "", "a Matrix Market file", "scipy.io.mmread(path)"},
    {"PK\3\4", "indptr.npy", "a sparse matrix in a .npz archive", "scipy.sparse.load_npz(path)"},
    {"PK\3\4", "indices.npy", "a sparse matrix in a .npz archive", "scipy.sparse.load_npz(path)"},
    {"PK\3\4", ".npy", "a .npz archive", "numpy.load(path)[name]"},
    {"PK\3\4", "xl/", "an Excel workbook (.xlsx)", "pandas.read_excel(path)"},
    {"PK\3\4", "[Content_Types].xml", "an Excel workbook (.xlsx)", "pandas.read_excel(path)"},
    {"PK\3\4", "opendocument.spreadsheet", "an OpenDocument spreadsheet",
     "pandas.read_excel(path)"},
    {"PK\3\4", "", "a zip archive", "pandas.read_csv(path, compression='zip')"},
    {"\xd0\xcf\x11\xe0", "", "an Excel workbook (.xls)", "pandas.read_excel(path)"},
    {"BZh", "1AY&SY", "compressed with bzip2", "pandas.read_csv(path, compression='bz2')"},
    {"\xfd"
     "7zXZ",
     "", "compressed with xz", "pandas.read_csv(path, compression='xz')"},
    {"\x28\xb5\x2f\xfd", "", "compressed with zstd", "pandas.read_csv(path, compression='zstd')"},
    {"", "\0ustar"sv, "a tar archive", "pandas.read_csv(path, compression='tar')"},
    {"\x80\x04\x95", "", "a Python pickle", "pandas.read_pickle(path)"},
    {"\x80\x05\x95", "", "a Python pickle", "pandas.read_pickle(path)"},
    {"SQLite format 3", "", "an SQLite database", "pandas.read_sql(query, sqlite3.connect(path))"},
    {"<stata_dta>", "", "a Stata file", "pandas.read_stata(path)"},
    {"$FL2", "SPSS", "an SPSS file", "pandas.read_spss(path)"},
    {"X\n\0\0\0"sv, "", "an R data file", "pyreadr.read_r(path)"},
    {"RDX", "\nX\n", "an R data file", "pyreadr.read_r(path)"},
    {"CLUSTAL", "alignment", "a Clustal alignment",
     "Bio.AlignIO.convert(path, 'clustal', 'out.fasta', 'fasta')"},
    {"\x89PNG", "", "a PNG picture", "numpy.asarray(PIL.Image.open(path))"},
    {"\xff\xd8\xff", "", "a JPEG picture", "numpy.asarray(PIL.Image.open(path))"},
});

// These are in any letter case, and may follow blank lines and comments that begin with %.
constexpr auto kKeywords = std::to_array<Signature>({
    {"@relation", "{0 ", "a sparse ARFF file", "arff.load(open(path), return_type=arff.COO)"},
    {"@relation", "", "an ARFF file", "pandas.DataFrame(scipy.io.arff.loadarff(path)[0])"},
    {"<!doctype html", "", "an HTML page", "pandas.read_html(path)[0]"},
    {"<html", "", "an HTML page", "pandas.read_html(path)[0]"},
    {"<?xml", "", "an XML file", "pandas.read_xml(path)"},
});

void RefuseIfAmong(std::span<const Signature> signatures, std::string_view start) {
  for (const auto& [magic, inside, name, reader] : signatures) {
    if (!start.starts_with(magic) || start.find(inside) == start.npos) continue;
    Reject(
        "this is {}, which rbm does not read; in Python, {} does, and you can pass the result to "
        "the client or save it as CSV or .npy",
        name, reader);
  }
}

}  // namespace

void RefuseForeignFormat(std::string_view start) {
  RefuseIfAmong(kSignatures, start);
  for (start = FromFirstWord(start); start.starts_with('%');)
    start = FromFirstWord(start.substr(std::min(start.size(), start.find_first_of("\r\n"))));
  RefuseIfAmong(kKeywords, LowerCase(start));
}

}  // namespace rbm
