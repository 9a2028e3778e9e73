#include "rbm/v1/training_service.grpc.pb.h"
#include "server/learning/online_update.h"
#include "server/rpc/call.h"
#include "server/rpc/request_rows.h"
#include "server/rpc/services.h"

namespace rbm::server {
namespace {

using grpc::ServerContext;
using grpc::Status;

class TrainingService final : public v1::TrainingService::Service {
 public:
  explicit TrainingService(Host& host) : host_(host) {}

  Status TrainBatch(ServerContext* context, const v1::TrainBatchRequest* request,
                    v1::TrainBatchResponse* response) override {
    return Handle(host_, context, [&](const Execution& execution) {
      const store::Receipt receipt = ReceiptFor(*request);
      Registry::Editor editor(host_.registry, request->name());
      if (const auto earlier = editor.Earlier(receipt)) {
        response->set_version(earlier->version());
        response->set_repeated(true);
        return;
      }
      host_.jobs.RequireIdle(editor);
      OnlineUpdate update(editor, request->options());
      RequestRows(request->rows(), update.columns(), update.visible().size())
          .ForEachBlock(0, execution,
                        [&](RowsView rows, size_t) { update.trainer().Add(rows, execution); });
      NewVersion version = std::move(update).Finish(execution);
      version.receipt = receipt;
      response->set_version(editor.Publish(std::move(version)));
    });
  }

  Status UploadDataset(ServerContext* context, grpc::ServerReader<v1::UploadDatasetRequest>* reader,
                       v1::UploadDatasetResponse* response) override {
    return Handle(host_, context, [&](const Execution& execution) {
      v1::UploadDatasetRequest request;
      reader->Read(&request);
      Datasets::Upload upload(host_.datasets, request.name(),
                              wire::MatrixReader(request.rows()).head(), request.traits());
      do {
        upload.Append(request.rows(), execution);
      } while (reader->Read(&request));
      RequireWholeStream(context);
      *response->mutable_dataset() = upload.Commit();
    });
  }

  Status ListDatasets(ServerContext* context, const v1::ListDatasetsRequest* request,
                      v1::ListDatasetsResponse* response) override {
    return Handle(host_, context, [&](const Execution&) {
      const Page page(*request);
      std::vector<v1::Dataset> datasets = host_.datasets.List(page.after(), page.items_to_fetch());
      response->set_next_page_token(page.Finish(datasets, &v1::Dataset::name));
      response->mutable_datasets()->Add(datasets.begin(), datasets.end());
    });
  }

  Status DeleteDataset(ServerContext* context, const v1::DeleteDatasetRequest* request,
                       v1::DeleteDatasetResponse* /*response*/) override {
    return Handle(host_, context,
                  [&](const Execution&) { host_.jobs.DeleteDataset(request->name()); });
  }

  Status StartJob(ServerContext* context, const v1::StartJobRequest* request,
                  v1::StartJobResponse* response) override {
    return Handle(host_, context, [&](const Execution& execution) {
      *response->mutable_job() = host_.jobs.Start(request->spec(), request->request_id(),
                                                  ReceiptFor(*request).fingerprint(), execution);
    });
  }

  Status GetJob(ServerContext* context, const v1::GetJobRequest* request,
                v1::GetJobResponse* response) override {
    return Handle(host_, context, [&](const Execution&) {
      *response->mutable_job() = host_.jobs.table().Get(request->id());
    });
  }

  Status ListJobs(ServerContext* context, const v1::ListJobsRequest* request,
                  v1::ListJobsResponse* response) override {
    return Handle(host_, context, [&](const Execution&) {
      if (!request->name().empty()) CheckName("model", request->name());
      const Page page(*request);
      std::vector<store::JobRecord> records = host_.jobs.table().Find(
          [&](const store::JobRecord& record) {
            return request->name().empty() || record.job().spec().name() == request->name();
          },
          page.items_to_fetch(), page.after_number(UINT64_MAX));
      response->set_next_page_token(page.Finish(records, &store::JobRecord::sequence));
      for (store::JobRecord& record : records) {
        record.mutable_job()->clear_training();
        *response->add_jobs() = record.job();
      }
    });
  }

  Status WatchJob(ServerContext* context, const v1::WatchJobRequest* request,
                  grpc::ServerWriter<v1::WatchJobResponse>* writer) override {
    return Handle(host_, context, [&](const Execution& execution) {
      constexpr auto kPatience = std::chrono::milliseconds(100);
      v1::WatchJobResponse response;
      for (uint64_t revision = 0;; execution.ThrowIfCancelled()) {
        host_.jobs.RequireRunning();
        const auto job = host_.jobs.table().AwaitChange(request->id(), revision, kPatience);
        if (!job) continue;
        *response.mutable_job() = *job;
        if (!writer->Write(response) || HasEnded(*job)) return;
      }
    });
  }

  Status CancelJob(ServerContext* context, const v1::CancelJobRequest* request,
                   v1::CancelJobResponse* response) override {
    return Handle(host_, context, [&](const Execution& execution) {
      *response->mutable_job() = host_.jobs.Cancel(request->id(), execution);
    });
  }

 private:
  Host& host_;
};

}  // namespace

std::unique_ptr<grpc::Service> MakeTrainingService(Host& host) {
  return std::make_unique<TrainingService>(host);
}

}  // namespace rbm::server
