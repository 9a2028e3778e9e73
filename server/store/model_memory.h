#pragma once

// What a version takes of the memory budget.

#include "core/model/model_file.h"

namespace rbm::server {

// While it is loaded.
size_t MemoryToHold(const ModelFile& file);

// While its columns are turned into JSON, for a file of either format, or read from it.
size_t MemoryToDescribe(const Columns& columns);

// While it is turned into such a file, besides holding it.
size_t MemoryToExport(const ModelFile& file);

}  // namespace rbm::server
