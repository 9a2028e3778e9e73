#include "server/host.h"

#include "core/base/checksum.h"
#include "server/ops/log.h"
#include "server/store/directory_lock.h"
#include "server/store/layout.h"

namespace rbm::server {
namespace {

// The rest is for the program itself, its threads' stacks, and what the allocator holds on to.
size_t MemoryToShare(const Options& options) {
  constexpr size_t kProgram = size_t{32} << 20;
  return (options.memory - kProgram) / 20 * 11;
}

void Load(const Preload& preload, Registry& registry) {
  if (!preload.file.empty()) {
    const MappedFile file{std::filesystem::path(preload.file)};
    ModelWriter writer(registry, preload.model);
    const uint64_t checksum = Checksum(file.bytes());
    if (!writer.exists() || writer.Manifest().preloaded_checksum() != checksum) {
      NewVersion version{ParseModel(file.bytes()), {}};
      version.origin.set_source(v1::Version::SOURCE_IMPORT);
      version.preloaded_checksum = checksum;
      writer.Publish(std::move(version));
    }
  }
  registry.cache.KeepLoaded(Reference(preload.model));
}

}  // namespace

Host::Host(const Options& options)
    : lock(options.read_only ? std::nullopt : std::optional(LockDirectory(options.data_dir))),
      memory(MemoryToShare(options), "memory", "memory"),
      pool(options.threads),
      registry(std::filesystem::path(options.data_dir) / kModelsFolder, memory, options.read_only),
      partitions(registry) {
  // These come first, so that no job that goes on takes their memory.
  for (const Preload& preload : options.preload) {
    try {
      WithContext("cannot preload " + Quote(preload.model), [&] { Load(preload, registry); });
    } catch (const Error& error) {
      // A mistake in the configuration stops the server. Damage to one model does not.
      if (error.kind() != ErrorKind::kDataLoss) throw;
      Log(Level::kError, error.what());
    }
  }
  if (options.read_only) return;
  datasets.emplace(std::filesystem::path(options.data_dir) / kDatasetsFolder,
                   options.max_dataset_disk);
  jobs.emplace(options, Jobs::Resources{registry, *datasets, memory, pool, priority});
  tidying.emplace(std::chrono::seconds(1), [this, failing = false]() mutable {
    try {
      PruneOverdue(registry);
      jobs->Tidy();
      failing = false;
    } catch (const std::exception& error) {
      if (!std::exchange(failing, true))
        Log(Level::kWarning, fmt::format("cannot tidy the data directory yet: {}", error.what()));
    }
  });
}

}  // namespace rbm::server
