#pragma once

// The formats behind TableReader. `start` is a file's first bytes, and the results borrow `source`.

#include "core/table/formats/table_reader.h"

namespace rbm {

// Binary arrays. The first dimension counts the rows, and the others are flattened.
bool IsNpy(std::string_view start);
bool IsIdx(std::string_view start);
std::unique_ptr<TableFormat> OpenNpy(ByteSource& source, const ReadOptions& options);
std::unique_ptr<TableFormat> OpenIdx(ByteSource& source, const ReadOptions& options);

// Lines of a label, which is skipped, and index:value pairs. Without an expected width, the file at
// `path` is read once more to find it.
bool IsLibsvm(std::string_view start);
std::unique_ptr<TableFormat> OpenLibsvm(const std::string& path, ByteSource& source,
                                        const ReadOptions& options);

// Aligned sequences: a column "id", then one for each site.
bool IsFasta(std::string_view start);
std::unique_ptr<TableFormat> OpenFasta(ByteSource& source, const ReadOptions& options);

// CSV and other delimited text.
std::unique_ptr<TableFormat> OpenText(ByteSource& source, const ReadOptions& options);

}  // namespace rbm
