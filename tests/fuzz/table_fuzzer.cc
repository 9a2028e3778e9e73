// Any bytes are a table or a clear refusal. The first byte picks the options.

#include <sys/mman.h>
#include <unistd.h>

#include "core/base/error.h"
#include "core/model/model.h"
#include "core/table/cell_scores.h"
#include "core/table/decoding.h"
#include "core/table/formats/table_reader.h"
#include "core/table/inference/column_inference.h"

namespace rbm {
namespace {

void Exercise(const std::string& path, uint8_t choices) {
  const ReadOptions options{.expected_columns = (choices & 1) != 0 ? 3U : 0U,
                            .expected_names = (choices & 2) != 0
                                                  ? std::vector<std::string>{"a", "b"}
                                                  : std::vector<std::string>{},
                            .verbatim = (choices & 4) != 0,
                            .may_have_categories = (choices & 8) != 0,
                            .ratings = (choices & 16) != 0,
                            .on_note = [](const std::string& /*note*/) {}};
  const TableScan scan = [&](const auto& visit) {
    TableReader reader(path, options);
    size_t first_row = 0;
    for (CellsView cells = reader.Read(5); cells.rows() != 0; cells = reader.Read(5)) {
      visit(cells, first_row);
      first_row += cells.rows();
      reader.LineOf(first_row - 1);
    }
  };
  const TableShape shape = TableReader(path, options).shape();
  // A few bytes can claim a million columns, which is allowed but slow.
  if (shape.columns > 1000) return;
  const TableHead head{shape.columns, shape.names};
  const Columns columns = InferColumns({head, 0, scan, {.aligned = shape.aligned}}, {});
  RowEncoder encoder(columns, LayerOf(columns, head.width).size(), head);
  scan([&](const CellsView& cells, size_t first_row) {
    encoder.EncodeSparse(cells, first_row);
    const RowsView units = encoder.Encode(cells, first_row);
    DecodeRows(columns, units);
    DecodeRows(columns, units, {Decoding::Results::kDraws});
    CellCosts(columns, encoder, units);
    FindOddities(columns, encoder, units);
  });
}

}  // namespace
}  // namespace rbm

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  if (size == 0) return 0;
  static const int descriptor = memfd_create("table", 0);
  const std::string bytes = std::string(data + 1, data + size);
  if (ftruncate(descriptor, 0) != 0 || pwrite(descriptor, bytes.data(), bytes.size(), 0) < 0)
    std::abort();
  try {
    rbm::Exercise(fmt::format("/proc/self/fd/{}", descriptor), data[0]);
  } catch (const rbm::Error& error) {
    if (error.kind() != rbm::ErrorKind::kInvalidArgument) throw;
  }
  return 0;
}
