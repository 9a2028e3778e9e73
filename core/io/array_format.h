#pragma once

// Binary arrays: NumPy's .npy and the IDX of MNIST. The first dimension counts the rows, and the
// others are flattened.

#include "core/io/table_reader.h"

namespace rbm {

bool IsNpy(std::string_view start);
bool IsIdx(std::string_view start);

// The results borrow `source`.
std::unique_ptr<TableFormat> OpenNpy(ByteSource& source, const ReadOptions& options);
std::unique_ptr<TableFormat> OpenIdx(ByteSource& source, const ReadOptions& options);

}  // namespace rbm
