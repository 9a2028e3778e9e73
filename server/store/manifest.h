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

// Numbers the version and makes it current. Of an unbroken run of online updates, only the last
// ten and the tagged ones stay.
int64_t AddVersion(store::Manifest& manifest, v1::Version version);

void RemoveVersion(store::Manifest& manifest, const Reference& reference);
void RemoveTag(store::Manifest& manifest, const std::string& tag);

// The receipt of an earlier request with the same id, or null. Throws if that request differed.
const store::Receipt* FindReceipt(const store::Manifest& manifest, const store::Receipt& request);
void AddReceipt(store::Manifest& manifest, const store::Receipt& receipt);

[[noreturn]] void RejectReusedId(std::string_view request_id);

}  // namespace rbm::server
