#pragma once

// The columns as a model file describes them. docs/files.md lists the keys.

#include <nlohmann/json.hpp>

#include "core/table/columns.h"

namespace rbm {

nlohmann::json ToJson(const Columns& columns);
// Throws a json::exception if a key is absent or of another type. The result is yet to be checked.
Columns ColumnsFromJson(const nlohmann::json& described);

}  // namespace rbm
