#include "core/train/learner.h"
#include "core/train/recipe.h"
#include "proto/wire/columns.h"
#include "proto/wire/limits.h"
#include "rbm/v1/model_service.grpc.pb.h"
#include "server/convert/messages.h"
#include "server/rpc/call.h"
#include "server/rpc/services.h"

namespace rbm::server {
namespace {

using grpc::ServerContext;
using grpc::Status;

Reference PinnedReference(const std::string& text) {
  Reference reference(text);
  if (!reference.pinned()) Reject("name a version too, as in {}@1", reference.name);
  return reference;
}

NewVersion UntrainedVersion(const v1::CreateModelRequest& request, uint64_t seed) {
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
  const Layer hidden = ChooseHiddenLayer(FromMessage(options), 0, visible);
  NewVersion version{{{UntrainedRbm(visible, hidden, seed), columns}, ToJson(summary)}, {}};
  version.origin.set_source(v1::Version::SOURCE_CREATED);
  return version;
}

class ModelService final : public v1::ModelService::Service {
 public:
  explicit ModelService(Host& host) : host_(host), registry_(host.registry) {}

  Status CreateModel(ServerContext* context, const v1::CreateModelRequest* request,
                     v1::CreateModelResponse* response) override {
    return Handle(host_, context, [&](const Execution&) {
      Registry::Editor editor(registry_, request->name());
      store::Receipt receipt = ReceiptFor(*request);
      if (const auto earlier = editor.Earlier(receipt)) {
        receipt = *earlier;
      } else if (editor.exists()) {
        Fail(ErrorKind::kAlreadyExists,
             "there is a model {} already; delete it or pick another name", editor.name());
      } else {
        host_.jobs.RequireIdle(editor);
        receipt.set_seed(request->has_seed() ? request->seed() : FreshSeed());
        NewVersion version = UntrainedVersion(*request, receipt.seed());
        version.receipt = receipt;
        editor.Publish(std::move(version));
      }
      response->set_seed(receipt.seed());
      *response->mutable_model() = Describe(editor.name(), editor.Manifest());
    });
  }

  Status GetModel(ServerContext* context, const v1::GetModelRequest* request,
                  v1::GetModelResponse* response) override {
    return Handle(host_, context, [&](const Execution&) {
      const Reference reference(request->model());
      std::shared_ptr<const Snapshot> snapshot;
      std::optional<v1::Version> version;
      while (!version) {
        snapshot = registry_.Pin(reference);
        version = registry_.VersionOf(*snapshot);
      }
      *response->mutable_model() = Describe(reference.name, *registry_.Manifest(reference.name));
      v1::VersionDetail& detail = *response->mutable_detail();
      *detail.mutable_version() = *version;
      *detail.mutable_columns() = wire::ToMessage(snapshot->model.columns);
      *detail.mutable_training() = SummaryFromJson(snapshot->training);
    });
  }

  Status ListModels(ServerContext* context, const v1::ListModelsRequest* request,
                    v1::ListModelsResponse* response) override {
    return Handle(host_, context, [&](const Execution&) {
      const Page page(*request);
      std::vector<v1::Model> models = registry_.List(page.after(), page.items_to_fetch());
      response->set_next_page_token(page.Finish(models, &v1::Model::name));
      response->mutable_models()->Add(models.begin(), models.end());
    });
  }

  Status DeleteModel(ServerContext* context, const v1::DeleteModelRequest* request,
                     v1::DeleteModelResponse* /*response*/) override {
    return Handle(host_, context, [&](const Execution&) {
      Registry::Editor editor(registry_, request->name());
      host_.jobs.RequireIdle(editor);
      editor.DeleteModel();
    });
  }

  Status ListVersions(ServerContext* context, const v1::ListVersionsRequest* request,
                      v1::ListVersionsResponse* response) override {
    return Handle(host_, context, [&](const Execution&) {
      const Page page(*request);
      const uint64_t after = page.after_number(0);
      const auto manifest = registry_.Manifest(request->name());
      std::vector<v1::Version> versions;
      for (const v1::Version& version : manifest->versions()) {
        if (versions.size() == page.items_to_fetch()) break;
        if (static_cast<uint64_t>(version.number()) > after) versions.push_back(version);
      }
      response->set_next_page_token(page.Finish(versions, &v1::Version::number));
      response->mutable_versions()->Add(versions.begin(), versions.end());
    });
  }

  Status TagVersion(ServerContext* context, const v1::TagVersionRequest* request,
                    v1::TagVersionResponse* response) override {
    return Handle(host_, context, [&](const Execution&) {
      const Reference reference(request->model());
      CheckName("tag", request->tag());
      Registry::Editor editor(registry_, reference.name);
      store::Manifest manifest = editor.Manifest();
      v1::Version& version =
          Resolve(manifest,
                  request->remove() ? Reference(reference.name + "@" + request->tag()) : reference);
      RemoveTag(manifest, request->tag());
      if (!request->remove()) version.add_tags(request->tag());
      *response->mutable_version() = version;
      editor.Commit(std::move(manifest));
    });
  }

  Status RestoreVersion(ServerContext* context, const v1::RestoreVersionRequest* request,
                        v1::RestoreVersionResponse* response) override {
    return Handle(host_, context, [&](const Execution&) {
      const Reference reference = PinnedReference(request->model());
      Registry::Editor editor(registry_, reference.name);
      store::Manifest manifest = editor.Manifest();
      // Loading it first keeps a damaged file from becoming current.
      manifest.set_current(registry_.Pin(reference)->number);
      *response->mutable_model() = Describe(reference.name, manifest);
      editor.Commit(std::move(manifest));
    });
  }

  Status DeleteVersion(ServerContext* context, const v1::DeleteVersionRequest* request,
                       v1::DeleteVersionResponse* /*response*/) override {
    return Handle(host_, context, [&](const Execution&) {
      const Reference reference = PinnedReference(request->model());
      Registry::Editor editor(registry_, reference.name);
      store::Manifest manifest = editor.Manifest();
      RemoveVersion(manifest, reference);
      editor.Commit(std::move(manifest));
    });
  }

  Status ExportModel(ServerContext* context, const v1::ExportModelRequest* request,
                     grpc::ServerWriter<v1::ExportModelResponse>* writer) override {
    return Handle(host_, context, [&](const Execution&) {
      const auto snapshot = registry_.Pin(Reference(request->model()));
      const std::string file = SerializeModel(snapshot->model, snapshot->training);
      v1::ExportModelResponse piece;
      piece.set_version(snapshot->number);
      ForEachBlock(file.size(), wire::kChunkBytes, [&](size_t first, size_t count) {
        piece.set_data(file.substr(first, count));
        if (!writer->Write(piece)) Fail(ErrorKind::kCancelled, "the caller has gone");
      });
    });
  }

  Status ImportModel(ServerContext* context, grpc::ServerReader<v1::ImportModelRequest>* reader,
                     v1::ImportModelResponse* response) override {
    return Handle(host_, context, [&](const Execution&) {
      v1::ImportModelRequest whole;
      reader->Read(&whole);
      CheckName("model", whole.name());
      for (v1::ImportModelRequest piece; reader->Read(&piece);) {
        if (whole.data().size() + piece.data().size() > kMaxModelFileBytes) {
          Fail(ErrorKind::kResourceExhausted, "a model file has at most {} MiB",
               kMaxModelFileBytes >> 20);
        }
        whole.mutable_data()->append(piece.data());
      }
      RequireWholeStream(context);
      NewVersion version{ParseModel(whole.data()), {}, ReceiptFor(whole)};
      version.origin.set_source(v1::Version::SOURCE_IMPORT);
      Registry::Editor editor(registry_, whole.name());
      const auto earlier = editor.Earlier(version.receipt);
      response->set_version(earlier ? earlier->version() : editor.Publish(std::move(version)));
    });
  }

 private:
  Host& host_;
  Registry& registry_;
};

}  // namespace

std::unique_ptr<grpc::Service> MakeModelService(Host& host) {
  return std::make_unique<ModelService>(host);
}

}  // namespace rbm::server
