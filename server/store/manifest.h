#pragma once

// The rules of a model's history, on its manifest alone.

#include <set>

#include "server/store/names.h"
#include "store/records.pb.h"

namespace rbm::server {

// Null if there is none.
const v1::Version* FindVersion(const store::Manifest& manifest, int64_t number);
const v1::Version* FindVersion(const store::Manifest& manifest, const Reference& reference);

// Throws kNotFound if there is none.
const v1::Version& Resolve(const store::Manifest& manifest, const Reference& reference);
v1::Version& Resolve(store::Manifest& manifest, const Reference& reference);

v1::Model Describe(const std::string& name, const store::Manifest& manifest);

// The other files of the model's folder.
std::set<std::string> FilesNamedBy(const store::Manifest& manifest);

// Numbers the version and makes it current. Of an unbroken run of online updates, all but the last
// ten and the tagged ones become overdue.
int64_t AddVersion(store::Manifest& manifest, v1::Version version);
// Erases the overdue versions, except those in `held`. One that has been tagged or restored is
// overdue no longer.
void Prune(store::Manifest& manifest, const std::set<int64_t>& held);

// Throws if the version is current, or without `force` if it has a tag. Returns its number.
int64_t RemoveVersion(store::Manifest& manifest, const Reference& reference, bool force);
// The same without any question. The version need not be there.
void EraseVersion(store::Manifest& manifest, int64_t number);
// Throws if the version has a tag.
void RequireUntagged(const std::string& name, const v1::Version& version);
void RemoveTag(store::Manifest& manifest, const std::string& tag);

// Records in `after` which files of `before` it no longer names.
void NoteDropped(const store::Manifest& before, store::Manifest& after);

using Receipts = google::protobuf::RepeatedPtrField<store::Receipt>;

// Moves them out. They are most of a busy model's manifest, and only a change needs them.
Receipts TakeReceipts(store::Manifest& manifest);
// The receipt of an earlier request with the same id, or null. Throws if that request differed.
const store::Receipt* FindReceipt(const Receipts& receipts, const store::Receipt& request);
void AddReceipt(store::Manifest& manifest, const store::Receipt& receipt);

[[noreturn]] void RejectReusedId(std::string_view request_id);

}  // namespace rbm::server
