#include "core/model/online_update.h"
#include "core/train/recipe.h"
#include "proto/wire/columns.h"
#include "proto/wire/limits.h"
#include "rbm/v1/model_service.pb.h"
#include "server/convert/messages.h"
#include "server/convert/onnx.h"
#include "server/rpc/page.h"
#include "server/rpc/services.h"
#include "server/store/model_memory.h"

namespace rbm::server {
namespace {

Reference PinnedReference(const std::string& text) {
  Reference reference(text);
  if (!reference.pinned()) Reject("name a version too, as in {}@1", reference.name);
  return reference;
}

NewVersion UntrainedVersion(Call& call, const v1::CreateModelRequest& request, uint64_t seed) {
  // A column may be two bytes of the request. It is converted, and copied into the version.
  call.Reserve(3 * sizeof(Column) * request.columns().list_size(), "the model");
  const Columns columns = wire::FromMessage(request.columns());
  const Layer visible = LayerOf(columns, request.visible_units());
  if (request.visible_units() != 0 && request.visible_units() != visible.size()) {
    Reject("the columns give {} visible units, not {}", visible.size(), request.visible_units());
  }
  v1::TrainingSummary summary;
  v1::TrainingOptions& options = *summary.mutable_options();
  options.set_seed(seed);
  options.set_hidden_type(request.hidden_type());
  if (request.has_hidden_units()) options.set_hidden_units(request.hidden_units());
  const Layer hidden = ChooseHiddenLayer(wire::FromMessage(options), 0, visible);
  call.Reserve(TrainingBytes({}, visible, hidden) / 3, "the model");
  NewVersion version{{UntrainedModel(columns, visible, hidden, seed), ToJson(summary)}, {}};
  version.origin.set_source(v1::Version::SOURCE_CREATED);
  return version;
}

void CreateModel(Call& call, const v1::CreateModelRequest& request,
                 v1::CreateModelResponse& response) {
  ModelWriter writer(call.host().registry, request.name(), call.execution());
  store::Receipt receipt = ReceiptFor(request);
  if (const auto earlier = writer.Earlier(receipt)) {
    receipt = *earlier;
  } else if (writer.exists()) {
    Fail(ErrorKind::kAlreadyExists, "there is a model {} already; delete it or pick another name",
         writer.name());
  } else {
    call.host().jobs->RequireIdle(writer);
    receipt.set_seed(request.has_seed() ? request.seed() : FreshSeed());
    NewVersion version = UntrainedVersion(call, request, receipt.seed());
    version.receipt = receipt;
    writer.Publish(std::move(version));
  }
  response.set_seed(receipt.seed());
  *response.mutable_model() = Describe(writer.name(), writer.Manifest());
}

void GetModel(Call& call, const v1::GetModelRequest& request, v1::GetModelResponse& response) {
  const Reference reference(request.model());
  std::shared_ptr<const Snapshot> snapshot;
  std::optional<v1::Version> version;
  while (!version) {
    snapshot = call.host().registry.cache.Pin(reference);
    version = call.host().registry.cache.VersionOf(*snapshot);
  }
  // This is how a client learns the number that it names in all its further calls.
  call.host().registry.cache.ExpectMoreReads(snapshot->name, snapshot->number, snapshot);
  *response.mutable_model() =
      Describe(reference.name, *call.host().registry.catalogue.Manifest(reference.name));
  v1::VersionDetail& detail = *response.mutable_detail();
  *detail.mutable_version() = *version;
  *detail.mutable_columns() = wire::ToMessage(snapshot->model.columns);
  *detail.mutable_training() = SummaryFromJson(snapshot->training);
  detail.mutable_labels()->Add(snapshot->model.labels().begin(), snapshot->model.labels().end());
}

void ListModels(Call& call, const v1::ListModelsRequest& request,
                v1::ListModelsResponse& response) {
  const Page page(request);
  std::vector<v1::Model> models =
      call.host().registry.catalogue.List(page.after(), page.items_to_fetch());
  response.set_next_page_token(page.Finish(models, &v1::Model::name));
  response.mutable_models()->Add(models.begin(), models.end());
}

void DeleteModel(Call& call, const v1::DeleteModelRequest& request,
                 v1::DeleteModelResponse& /*response*/) {
  ModelWriter writer(call.host().registry, request.name(), call.execution());
  call.host().jobs->RequireIdle(writer);
  writer.DeleteModel(request.force());
}

void ListVersions(Call& call, const v1::ListVersionsRequest& request,
                  v1::ListVersionsResponse& response) {
  const Page page(request);
  const uint64_t after = page.after_number(0);
  const auto manifest = call.host().registry.catalogue.Manifest(request.name());
  std::vector<v1::Version> versions;
  for (const v1::Version& version : manifest->versions()) {
    if (versions.size() == page.items_to_fetch()) break;
    if (static_cast<uint64_t>(version.number()) > after) versions.push_back(version);
  }
  response.set_next_page_token(page.Finish(versions, &v1::Version::number));
  response.mutable_versions()->Add(versions.begin(), versions.end());
}

void TagVersion(Call& call, const v1::TagVersionRequest& request,
                v1::TagVersionResponse& response) {
  const Reference reference(request.model());
  CheckName("tag", request.tag());
  ModelWriter writer(call.host().registry, reference.name, call.execution());
  store::Manifest manifest = writer.Manifest();
  v1::Version& version = Resolve(
      manifest, request.remove() ? Reference(reference.name + "@" + request.tag()) : reference);
  RemoveTag(manifest, request.tag());
  constexpr int kMostTags = 100;
  if (version.tags_size() == kMostTags) Reject("a version has at most {} tags", kMostTags);
  if (!request.remove()) version.add_tags(request.tag());
  *response.mutable_version() = version;
  writer.Commit(std::move(manifest));
}

void RestoreVersion(Call& call, const v1::RestoreVersionRequest& request,
                    v1::RestoreVersionResponse& response) {
  const Reference reference = PinnedReference(request.model());
  ModelWriter writer(call.host().registry, reference.name, call.execution());
  store::Manifest manifest = writer.Manifest();
  // Loading it first keeps a damaged file from becoming current.
  manifest.set_current(call.host().registry.cache.Pin(reference)->number);
  *response.mutable_model() = Describe(reference.name, manifest);
  writer.Commit(std::move(manifest));
}

void DeleteVersion(Call& call, const v1::DeleteVersionRequest& request,
                   v1::DeleteVersionResponse& /*response*/) {
  const Reference reference = PinnedReference(request.model());
  ModelWriter writer(call.host().registry, reference.name, call.execution());
  writer.DeleteVersion(reference, request.force());
}

void ExportModel(Call& call) {
  v1::ExportModelRequest request;
  call.ReadFirst(request);
  if (!v1::ExportModelRequest::Format_IsValid(request.format())) Reject("the format is not known");
  const Reference reference(request.model());
  const auto snapshot = call.host().registry.cache.Pin(reference);
  call.Reserve(MemoryToExport(*snapshot), "the file");
  const std::string file =
      request.format() == v1::ExportModelRequest::FORMAT_ONNX
          ? ToOnnx(snapshot->model, fmt::format("{}@{}", reference.name, snapshot->number))
          : SerializeModel(snapshot->model, snapshot->training);
  v1::ExportModelResponse piece;
  piece.set_version(snapshot->number);
  ForEachBlock(file.size(), wire::kChunkBytes, [&](size_t first, size_t count) {
    piece.set_data(file.substr(first, count));
    call.Write(piece);
  });
}

void ImportModel(Call& call) {
  v1::ImportModelRequest whole;
  call.ReadFirst(whole);
  CheckName("model", whole.name());
  Budget::Share memory(call.host().memory);
  for (v1::ImportModelRequest piece; call.Read(piece);) {
    if (whole.data().size() + piece.data().size() > kMaxModelFileBytes) {
      Fail(ErrorKind::kResourceExhausted, "a model file has at most {} MiB",
           kMaxModelFileBytes >> 20);
    }
    memory.Add(3 * piece.data().size(), "the model's file");
    whole.mutable_data()->append(piece.data());
  }
  memory.Add(MemoryToParseModel(whole.data()), "the model");
  NewVersion version{ParseModel(whole.data()), {}, ReceiptFor(whole)};
  version.origin.set_source(v1::Version::SOURCE_IMPORT);
  ModelWriter writer(call.host().registry, whole.name(), call.execution());
  const auto earlier = writer.Earlier(version.receipt);
  v1::ImportModelResponse response;
  response.set_version(earlier ? earlier->version() : writer.Publish(std::move(version)));
  call.Write(response, true);
}

}  // namespace

std::vector<Method> ModelMethods(const Gate& /*gate*/) {
  const std::string service = "/rbm.v1.ModelService/";
  return {
      {service + "CreateModel", Role::kWrite, Lane::kManagement, Unary(CreateModel)},
      {service + "GetModel", Role::kRead, Lane::kManagement, Unary(GetModel)},
      {service + "ListModels", Role::kRead, Lane::kManagement, Unary(ListModels)},
      {service + "DeleteModel", Role::kWrite, Lane::kManagement, Unary(DeleteModel)},
      {service + "ListVersions", Role::kRead, Lane::kManagement, Unary(ListVersions)},
      {service + "TagVersion", Role::kWrite, Lane::kManagement, Unary(TagVersion)},
      {service + "RestoreVersion", Role::kWrite, Lane::kManagement, Unary(RestoreVersion)},
      {service + "DeleteVersion", Role::kWrite, Lane::kManagement, Unary(DeleteVersion)},
      {service + "ExportModel", Role::kRead, Lane::kManagement, ExportModel},
      {service + "ImportModel", Role::kWrite, Lane::kManagement, ImportModel},
  };
}

}  // namespace rbm::server
