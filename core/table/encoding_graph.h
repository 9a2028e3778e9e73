#pragma once

#include "core/base/graph.h"
#include "core/table/columns.h"

namespace rbm {

// What a RowEncoder does, as ONNX operators. `cells` has a float for each column that gives units,
// as docs/integrations.md describes. A row with a hole or an unknown category becomes NaN.
Graph::Value UnitsIn(Graph& graph, const Columns& columns, const Graph::Value& cells);

}  // namespace rbm
