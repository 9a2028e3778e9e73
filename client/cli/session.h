#pragma once

#include <nlohmann/json.hpp>

#include "client/cli/arguments.h"
#include "client/client.h"
#include "core/model/model_file.h"

namespace rbm::cli {

using Json = nlohmann::ordered_json;

// What a command has to say: to programs, and to people.
struct Outcome {
  Json json;
  std::string text;
};

// The version that a command uses throughout.
struct Pinned {
  std::string name;
  // NAME@NUMBER.
  std::string reference;
  v1::VersionDetail detail;
  Columns columns;

  size_t visible_units() const { return detail.version().visible_units(); }
  // Counted from 1, with 0 for the top. It is for the server to refuse a layer that is not there.
  size_t hidden_units(size_t layer = 0) const {
    const auto& layers = detail.version().hidden_layers();
    return layer == 0 || layer > static_cast<size_t>(layers.size())
               ? detail.version().hidden_units()
               : layers[layer - 1];
  }
  // The columns that give units.
  size_t width() const { return columns.UsedCount(visible_units()); }
  bool of_ratings() const { return detail.version().kind() == v1::MODEL_KIND_RATINGS; }
  // The start of an outcome.
  Json Identify() const { return {{"model", name}, {"version", detail.version().number()}}; }
};

struct Session {
  const Arguments& arguments;
  Client client;

  Pinned Pin(const std::string& reference) const;
  Pinned Pin() const { return Pin(arguments.name); }
  ModelFile Download(const Pinned& pinned) const;
};

}  // namespace rbm::cli
