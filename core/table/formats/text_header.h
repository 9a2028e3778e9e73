#pragma once

#include "core/table/formats/table_reader.h"
#include "core/table/formats/text_split.h"

namespace rbm {

// The top of a delimited file.
struct TextHeader {
  // A cell for each of a row's, some perhaps empty. Unset if the file has no header.
  std::optional<Record> names{};
  // The records from the first row on. They borrow the split.
  Records rows{};
};

// Passes over titles, and finds the header. Throws if a line may be either that or a row.
TextHeader FindHeader(const Split& split, const ReadOptions& options);

}  // namespace rbm
