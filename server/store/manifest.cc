#include "server/store/manifest.h"

#include <algorithm>

#include "core/base/error.h"
#include "server/store/layout.h"

namespace rbm::server {
namespace {

constexpr int64_t kKeptOnlineVersions = 10;
constexpr int kKeptReceipts = 1000;

template <typename Items, typename Predicate>
void EraseIf(Items& items, Predicate predicate) {
  items.erase(std::remove_if(items.begin(), items.end(), predicate), items.end());
}

bool HasTag(const v1::Version& version, const std::string& tag) {
  return std::find(version.tags().begin(), version.tags().end(), tag) != version.tags().end();
}

}  // namespace

const v1::Version* FindVersion(const store::Manifest& manifest, int64_t number) {
  const auto& versions = manifest.versions();
  const auto found = std::partition_point(versions.begin(), versions.end(),
                                          [&](const auto& v) { return v.number() < number; });
  return found != versions.end() && found->number() == number ? &*found : nullptr;
}

const v1::Version* FindVersion(const store::Manifest& manifest, const Reference& reference) {
  if (reference.tag.empty())
    return FindVersion(manifest, reference.number != 0 ? reference.number : manifest.current());
  for (const v1::Version& version : manifest.versions()) {
    if (HasTag(version, reference.tag)) return &version;
  }
  return nullptr;
}

const v1::Version& Resolve(const store::Manifest& manifest, const Reference& reference) {
  if (const v1::Version* version = FindVersion(manifest, reference)) return *version;
  if (manifest.online_run_start() != 0 && reference.number >= manifest.online_run_start() &&
      reference.number <= manifest.last_number() - kKeptOnlineVersions) {
    Fail(ErrorKind::kNotFound,
         "the model {} has no version {} any more: online updates prune all but their last {}; tag "
         "a version to keep it",
         reference.name, reference.number, kKeptOnlineVersions);
  }
  if (reference.tag.empty()) {
    FailWith({"NO_SUCH_VERSION", {{"model", reference.name}}}, ErrorKind::kNotFound,
             "the model {} has no version {}", reference.name, reference.number);
  }
  FailWith({"NO_SUCH_VERSION", {{"model", reference.name}}}, ErrorKind::kNotFound,
           "the model {} has no tag {}", reference.name, reference.tag);
}

v1::Version& Resolve(store::Manifest& manifest, const Reference& reference) {
  return const_cast<v1::Version&>(Resolve(std::as_const(manifest), reference));
}

v1::Model Describe(const std::string& name, const store::Manifest& manifest) {
  v1::Model model;
  model.set_name(name);
  *model.mutable_current() = Resolve(manifest, Reference(name));
  model.set_version_count(manifest.versions_size());
  return model;
}

std::set<std::string> FilesNamedBy(const store::Manifest& manifest) {
  std::set<std::string> files;
  if (manifest.trainer_version() != 0) files.insert(TrainerFile(manifest.trainer_version()));
  for (const v1::Version& version : manifest.versions())
    files.insert(VersionFile(version.number()));
  return files;
}

int64_t AddVersion(store::Manifest& manifest, v1::Version version) {
  const int64_t number = manifest.last_number() + 1;
  if (version.source() != v1::Version::SOURCE_ONLINE) {
    manifest.set_online_run_start(0);
  } else if (manifest.online_run_start() == 0 || version.parent() != manifest.last_number()) {
    // An update after a restore begins a new run.
    manifest.set_online_run_start(number);
  } else {
    for (const v1::Version& old : manifest.versions()) {
      if (old.number() >= manifest.online_run_start() &&
          old.number() <= number - kKeptOnlineVersions &&
          std::ranges::count(manifest.overdue(), old.number()) == 0)
        manifest.add_overdue(old.number());
    }
  }
  version.set_number(number);
  *manifest.add_versions() = std::move(version);
  manifest.set_last_number(number);
  manifest.set_current(number);
  return number;
}

void Prune(store::Manifest& manifest, const std::set<int64_t>& held) {
  const std::vector<int64_t> overdue(manifest.overdue().begin(), manifest.overdue().end());
  manifest.clear_overdue();
  for (const int64_t number : overdue) {
    const v1::Version* version = FindVersion(manifest, number);
    if (version == nullptr || !version->tags().empty() || number == manifest.current()) continue;
    held.contains(number) ? manifest.add_overdue(number) : EraseVersion(manifest, number);
  }
}

int64_t RemoveVersion(store::Manifest& manifest, const Reference& reference, bool force) {
  const v1::Version& version = Resolve(manifest, reference);
  const int64_t number = version.number();
  if (number == manifest.current()) {
    Fail(ErrorKind::kFailedPrecondition,
         "version {} is the current one; restore another first, or delete the whole model", number);
  }
  if (!force) RequireUntagged(reference.name, version);
  EraseVersion(manifest, number);
  return number;
}

void EraseVersion(store::Manifest& manifest, int64_t number) {
  EraseIf(*manifest.mutable_versions(), [&](const auto& v) { return v.number() == number; });
  manifest.mutable_checksums()->erase(number);
  if (manifest.trainer_version() == number) manifest.set_trainer_version(0);
}

void RequireUntagged(const std::string& name, const v1::Version& version) {
  if (version.tags().empty()) return;
  FailWith({"NEEDS_FORCE"}, ErrorKind::kFailedPrecondition,
           "{}@{} has the tag {}; move or remove that first, or force the deletion", name,
           version.number(), version.tags(0));
}

void RemoveTag(store::Manifest& manifest, const std::string& tag) {
  for (v1::Version& version : *manifest.mutable_versions()) {
    EraseIf(*version.mutable_tags(), [&](const std::string& own) { return own == tag; });
  }
}

void NoteDropped(const store::Manifest& before, store::Manifest& after) {
  after.clear_dropped_versions();
  for (const auto& [number, checksum] : before.checksums()) {
    if (FindVersion(after, number) == nullptr)
      (*after.mutable_dropped_versions())[number] = checksum;
  }
  after.set_dropped_trainer(
      before.trainer_version() != after.trainer_version() ? before.trainer_version() : 0);
}

// Clearing the field would keep its memory.
Receipts TakeReceipts(store::Manifest& manifest) {
  Receipts receipts;
  receipts.Swap(manifest.mutable_receipts());
  return receipts;
}

const store::Receipt* FindReceipt(const Receipts& receipts, const store::Receipt& request) {
  for (const store::Receipt& receipt : receipts) {
    if (receipt.request_id() != request.request_id()) continue;
    if (receipt.fingerprint() != request.fingerprint()) RejectReusedId(request.request_id());
    return &receipt;
  }
  return nullptr;
}

void AddReceipt(store::Manifest& manifest, const store::Receipt& receipt) {
  if (receipt.request_id().empty()) return;
  if (manifest.receipts_size() == kKeptReceipts) manifest.mutable_receipts()->DeleteSubrange(0, 1);
  *manifest.add_receipts() = receipt;
}

void RejectReusedId(std::string_view request_id) {
  Reject("the request id {} was used for a different request; give each its own",
         Quote(request_id));
}

}  // namespace rbm::server
