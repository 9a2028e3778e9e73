#include "server/store/catalogue.h"

#include "core/base/error.h"

namespace rbm::server {

std::optional<Catalogue::Entry> Catalogue::Find(const std::string& name) const {
  const std::lock_guard lock(mutex_);
  const auto found = entries_.find(name);
  return found == entries_.end() ? std::nullopt : std::optional(found->second);
}

std::map<std::string, Catalogue::Entry> Catalogue::All() const {
  const std::lock_guard lock(mutex_);
  return entries_;
}

std::shared_ptr<const store::Manifest> Catalogue::Manifest(const std::string& name) const {
  std::optional<Entry> entry = Find(name);
  if (!entry) {
    CheckName("model", name);
    FailWith({"NO_SUCH_MODEL"}, ErrorKind::kNotFound, "there is no model {}", name);
  }
  if (!entry->manifest) throw Error(ErrorKind::kDataLoss, entry->damage);
  return std::move(entry->manifest);
}

std::vector<v1::Model> Catalogue::List(const std::string& after, size_t count) const {
  const std::lock_guard lock(mutex_);
  std::vector<v1::Model> models;
  for (auto at = entries_.upper_bound(after); at != entries_.end() && models.size() < count; ++at) {
    const auto& [name, entry] = *at;
    models.push_back(entry.manifest ? Describe(name, *entry.manifest) : v1::Model());
    models.back().set_name(name);
  }
  return models;
}

size_t Catalogue::CountModels(bool only_damaged) const {
  const std::lock_guard lock(mutex_);
  return std::ranges::count_if(entries_, [&](const auto& named) {
    return !only_damaged || !named.second.manifest || named.second.has_damaged_version;
  });
}

void Catalogue::Set(const std::string& name, std::optional<Entry> entry) {
  const std::lock_guard lock(mutex_);
  if (entry) {
    entries_[name] = *std::move(entry);
  } else {
    entries_.erase(name);
  }
}

}  // namespace rbm::server
