#pragma once

// The formats behind TableReader. `start` is a file's first bytes, and the results borrow `source`.

#include "core/table/formats/table_reader.h"

namespace rbm {

// Without a byte-order mark and white space.
inline std::string_view FromFirstWord(std::string_view start) {
  if (start.starts_with("\xef\xbb\xbf")) start.remove_prefix(3);
  return start.substr(std::min(start.size(), start.find_first_not_of(" \t\r\n")));
}

// Binary arrays. The first dimension counts the rows, and the others are flattened.
bool IsNpy(std::string_view start);
bool IsIdx(std::string_view start);
std::unique_ptr<TableFormat> OpenNpy(ByteSource& source, const ReadOptions& options);
std::unique_ptr<TableFormat> OpenIdx(ByteSource& source, const ReadOptions& options);

// Throws if it is a known format that we do not read, and says how to convert it.
void RefuseForeignFormat(std::string_view start);

// Lines of a label, which is skipped, and index:value pairs.
bool IsLibsvm(std::string_view start);
std::unique_ptr<TableFormat> OpenLibsvm(ByteSource& source, const ReadOptions& options);

// Aligned sequences in FASTA, A2M, A3M or Stockholm: a column "id", then one for each site.
bool IsAlignment(std::string_view start);
std::unique_ptr<TableFormat> OpenAlignment(ByteSource& source, const ReadOptions& options);

// An object for each row, either in one array or one after another, as in JSON Lines.
bool IsJson(std::string_view start);
std::unique_ptr<TableFormat> OpenJson(ByteSource& source, const ReadOptions& options);

// CSV and other delimited text.
std::unique_ptr<TableFormat> OpenText(ByteSource& source, const ReadOptions& options);

}  // namespace rbm
