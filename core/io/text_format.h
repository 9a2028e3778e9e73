#pragma once

#include "core/io/table_reader.h"

namespace rbm {

// CSV and other delimited text. The result borrows `source`.
std::unique_ptr<TableFormat> OpenText(ByteSource& source, const ReadOptions& options);

}  // namespace rbm
