#pragma once

#include "core/table/row_encoder.h"

namespace rbm {

// Is told of each amount of memory or disk that some work takes, and may throw to end the work.
using Reserve = std::function<void(size_t bytes)>;
inline void ReserveNothing(size_t /*bytes*/) {}

// Decides each column's type from its cells; docs/tables.md has the rules. The result does not
// depend on how the table is cut into blocks.
Columns InferColumns(const Table& table, const ColumnOptions& options,
                     const Reserve& reserve = ReserveNothing);

}  // namespace rbm
