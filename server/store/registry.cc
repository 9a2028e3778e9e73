#include "server/store/registry.h"

#include "server/ops/log.h"
#include "server/store/model_folder.h"
#include "server/store/record_file.h"

namespace rbm::server {

Registry::Registry(std::filesystem::path folder, Budget& budget, bool read_only)
    : memory(budget), catalogue(std::move(folder)), cache(catalogue, budget) {
  if (read_only) {
    follower.emplace(catalogue, cache);
    return;
  }
  MakeFolder(catalogue.folder());
  // A server that was killed may have left changes that are not durable yet.
  SyncFolder(catalogue.folder());
  for (const std::filesystem::path& path :
       std::filesystem::directory_iterator(catalogue.folder())) {
    if (IsDraft(path)) Discard(path);
    if (IsName(path.filename().native())) Open(path.filename());
  }
}

void Registry::Open(const std::string& name) try {
  auto manifest =
      std::make_shared<store::Manifest>(ModelFolder(catalogue.folder() / name).Recover());
  TakeReceipts(*manifest);
  cache.Install(name, {manifest}, nullptr);
  // Their readers may be waiting for the server to come back.
  for (const int64_t number : manifest->overdue()) cache.ExpectMoreReads(name, number, nullptr);
} catch (const Error& error) {
  Log(Level::kError, fmt::format("the model {} is not served: {}", name, error.what()),
      {{"model", name}});
  cache.Install(name, {.damage = error.what()}, nullptr);
}

}  // namespace rbm::server
