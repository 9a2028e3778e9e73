#include "server/rpc/reply_rows.h"

namespace rbm::server {
namespace {

Content MostGeneralIn(v1::Encoding encoding) {
  if (encoding == v1::ENCODING_BITS || encoding == v1::ENCODING_SPARSE) return Content::kBits;
  if (encoding == v1::ENCODING_UINT8) return Content::kProbabilities;
  return encoding == v1::ENCODING_TEXT ? Content::kLabels : Content::kNumbers;
}

Content ContentOf(const Model& model, bool states) {
  if (model.columns.binary()) return states ? Content::kBits : Content::kProbabilities;
  return model.columns.needs_text() ? Content::kLabels : Content::kNumbers;
}

}  // namespace

v1::Encoding ReplyEncoding(v1::Encoding asked, v1::Encoding request, Content content) {
  if (!v1::Encoding_IsValid(asked)) Reject("the reply's encoding {} is not known", int{asked});
  if (asked == v1::ENCODING_CODED) Reject("ENCODING_CODED is for requests; ask for text");
  if (asked == v1::ENCODING_UNSPECIFIED) {
    if (content == Content::kLabels) return v1::ENCODING_TEXT;
    return request == v1::ENCODING_PLAIN || request == v1::ENCODING_TEXT ? v1::ENCODING_PLAIN
                                                                         : v1::ENCODING_FLOAT32;
  }
  if (content > MostGeneralIn(asked)) {
    constexpr const char* kNames[] = {"states", "probabilities", "real numbers", "labels"};
    Reject("{} holds {}, not {}; ask for another encoding", v1::Encoding_Name(asked),
           kNames[static_cast<int>(MostGeneralIn(asked))], kNames[static_cast<int>(content)]);
  }
  return asked;
}

v1::Encoding ReplyEncoding(v1::Encoding asked, v1::Encoding request, Content content,
                           const Columns& columns, Decoding::Results results) {
  const bool spelled = asked == v1::ENCODING_UNSPECIFIED && columns.has_words() &&
                       results != Decoding::Results::kExpectations;
  return spelled ? v1::ENCODING_TEXT : ReplyEncoding(asked, request, content);
}

VisibleReply::VisibleReply(const Model& model, v1::Matrix& out, size_t rows, v1::Encoding asked,
                           v1::Encoding request, const Decoding& decoding)
    : model_(model),
      decoding_(decoding),
      encoding_(ReplyEncoding(asked, request,
                              ContentOf(model, decoding.results == Decoding::Results::kDraws),
                              model.columns, decoding.results)),
      binary_(model.columns.binary() && encoding_ != v1::ENCODING_TEXT),
      writer_(out, rows, model.columns.UsedCount(model.visible().size()), encoding_,
              binary_ ? model.columns.scale : 1) {
  for (std::string& name : model.columns.UsedNames()) out.add_column_names(std::move(name));
}

MatrixView VisibleReply::Reserve(size_t count) {
  if (binary_) return writer_.Reserve(count);
  units_ = Matrix(count, model_.visible().size());
  return units_.view();
}

void VisibleReply::Append(RowsView units) {
  if (binary_) return writer_.Append(units);
  writer_.AppendCells(DecodeRows(model_.columns, units, decoding_).view());
  decoding_.first_row += units.rows();
}

}  // namespace rbm::server
