#include "client/cli/session.h"

#include "proto/wire/columns.h"

namespace rbm::cli {

Pinned Session::Pin(const std::string& reference) const {
  v1::GetModelRequest request;
  request.set_model(reference);
  const v1::GetModelResponse found = client.Call(&Client::Models::GetModel, request);
  return {found.model().name(),
          fmt::format("{}@{}", found.model().name(), found.detail().version().number()),
          found.detail(), wire::FromMessage(found.detail().columns())};
}

ModelFile Session::Download(const Pinned& pinned) const {
  std::string file;
  client.Export(pinned.reference, [&](std::string_view piece) { file += piece; });
  return ParseModel(file);
}

}  // namespace rbm::cli
