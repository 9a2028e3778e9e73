#include "client/cli/session.h"

namespace rbm::cli {

Pinned Session::Pin() const {
  v1::GetModelRequest request;
  request.set_model(arguments.name);
  const v1::GetModelResponse found = client.Call(&Client::Models::GetModel, request);
  const v1::Columns& columns = found.detail().columns();
  return {found.model().name(),
          fmt::format("{}@{}", found.model().name(), found.detail().version().number()),
          found.detail(),
          {{columns.names().begin(), columns.names().end()},
           columns.scale(),
           {columns.image().height(), columns.image().width()}}};
}

ModelFile Session::Download(const Pinned& pinned) const {
  std::string file;
  client.Export(pinned.reference, [&](std::string_view piece) { file += piece; });
  return ParseModel(file);
}

}  // namespace rbm::cli
