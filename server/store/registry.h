#pragma once

#include "server/store/follower.h"

namespace rbm::server {

// The parts that hold the models of a data directory. Changes go through a ModelWriter.
struct Registry {
  // Clears away whatever an interrupted change left behind. If `read_only`, it writes nothing, and
  // follows the changes of the server that does.
  Registry(std::filesystem::path folder, Budget& budget, bool read_only = false);

  bool read_only() const { return follower.has_value(); }
  // Takes a model as the disk has it.
  void Open(const std::string& name);

  Budget& memory;
  Catalogue catalogue;
  VersionCache cache;
  // Each model has one writer at a time.
  NameLocks writers;
  std::optional<Follower> follower;
};

}  // namespace rbm::server
