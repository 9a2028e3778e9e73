#pragma once

#include "core/model/model.h"
#include "core/table/decoding.h"
#include "proto/wire/matrix_writer.h"

namespace rbm::server {

// From the most special to the most general.
enum class Content { kBits, kProbabilities, kNumbers, kLabels };

// The default follows the encoding of the request's rows. Throws if `asked` cannot hold the
// content.
v1::Encoding ReplyEncoding(v1::Encoding asked, v1::Encoding request, Content content);

// The same for results in a model's columns, which by default have their words for 0 and 1.
v1::Encoding ReplyEncoding(v1::Encoding asked, v1::Encoding request, Content content,
                           const Columns& columns, Decoding::Results results);

// Writes rows of the visible layer in the data's own units and labels. Borrows the model and `out`.
class VisibleReply {
 public:
  VisibleReply(const Model& model, v1::Matrix& out, size_t rows, v1::Encoding asked,
               v1::Encoding request, const Decoding& decoding);

  // Room for the units of the next rows. Append() it once filled.
  MatrixView Reserve(size_t count);
  void Append(RowsView units);

 private:
  const Model& model_;
  // Of the next rows.
  Decoding decoding_;
  v1::Encoding encoding_;
  // Then units and cells differ only by the scale.
  bool binary_;
  wire::MatrixWriter writer_;
  Matrix units_;
};

}  // namespace rbm::server
