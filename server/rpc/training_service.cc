#include "rbm/v1/training_service.pb.h"
#include "server/learning/online_update.h"
#include "server/rpc/page.h"
#include "server/rpc/request_rows.h"
#include "server/rpc/services.h"

namespace rbm::server {
namespace {

void TrainBatch(Call& call, const v1::TrainBatchRequest& request,
                v1::TrainBatchResponse& response) {
  const store::Receipt receipt = ReceiptFor(request);
  ModelWriter writer(call.host().registry, request.name(), call.execution());
  if (const auto earlier = writer.Earlier(receipt)) {
    response.set_version(earlier->version());
    response.set_repeated(true);
    return;
  }
  call.host().jobs->RequireIdle(writer);
  OnlineUpdate update(writer, request.options(), call.host().memory);
  call.Reserve(ScratchBytes(request.rows().rows(), update.start().visible().size()), "the rows");
  call.CountRows(request.rows().rows());
  RequestRows(request.rows(), update.start())
      .ForEachBlock(0, call.execution(), [&](RowsView rows, size_t) {
        const std::vector<Block>& blocks = update.start().columns.blocks;
        Matrix mended;
        update.trainer().Add(WithoutSlips(blocks, rows, FindSlips(blocks, rows), mended),
                             call.execution());
      });
  NewVersion version = std::move(update).Finish(call.execution());
  version.receipt = receipt;
  response.set_version(writer.Publish(std::move(version)));
}

void UploadDataset(Call& call) {
  v1::UploadDatasetRequest request;
  call.ReadFirst(request);
  Datasets::Upload upload(*call.host().datasets, request.name(),
                          wire::MatrixReader(request.rows()).head(), request.traits());
  const bool temporary = request.temporary();
  bool more = false;
  do {
    more = request.more();
    if (!more && !request.has_rows()) continue;
    call.Reserve(ScratchBytes(request.rows().rows(), request.rows().columns()), "the rows");
    upload.Append(request.rows(), call.execution());
    call.CountRows(request.rows().rows());
  } while (call.Read(request));
  if (more) Fail(ErrorKind::kCancelled, "the stream was cut off");
  v1::UploadDatasetResponse response;
  *response.mutable_dataset() = upload.Commit(temporary);
  try {
    call.Write(response, true);
  } catch (const Error&) {
    // The caller has gone, and will start no job.
    if (temporary) call.host().jobs->DeleteDataset(response.dataset().name());
    throw;
  }
}

void ListDatasets(Call& call, const v1::ListDatasetsRequest& request,
                  v1::ListDatasetsResponse& response) {
  const Page page(request);
  std::vector<v1::Dataset> datasets =
      call.host().datasets->List(page.after(), page.items_to_fetch());
  response.set_next_page_token(page.Finish(datasets, &v1::Dataset::name));
  response.mutable_datasets()->Add(datasets.begin(), datasets.end());
}

void DeleteDataset(Call& call, const v1::DeleteDatasetRequest& request,
                   v1::DeleteDatasetResponse& /*response*/) {
  call.host().jobs->DeleteDataset(request.name());
}

void StartJob(Call& call, const v1::StartJobRequest& request, v1::StartJobResponse& response) {
  *response.mutable_job() = call.host().jobs->Start(
      request.spec(), request.request_id(), ReceiptFor(request).fingerprint(), call.execution());
}

void GetJob(Call& call, const v1::GetJobRequest& request, v1::GetJobResponse& response) {
  *response.mutable_job() = call.host().jobs->table().Get(request.id());
}

void ListJobs(Call& call, const v1::ListJobsRequest& request, v1::ListJobsResponse& response) {
  if (!request.name().empty()) CheckName("model", request.name());
  const Page page(request);
  std::vector<store::JobRecord> records = call.host().jobs->table().Find(
      [&](const store::JobRecord& record) {
        return request.name().empty() || record.job().spec().name() == request.name();
      },
      page.items_to_fetch(), page.after_number(UINT64_MAX));
  response.set_next_page_token(page.Finish(records, &store::JobRecord::sequence));
  for (store::JobRecord& record : records) {
    record.mutable_job()->clear_training();
    *response.add_jobs() = record.job();
  }
}

void WatchJob(Call& call) {
  constexpr auto kPatience = std::chrono::milliseconds(100);
  v1::WatchJobRequest request;
  call.ReadFirst(request);
  v1::WatchJobResponse response;
  for (uint64_t revision = 0;; call.execution().ThrowIfCancelled()) {
    call.host().jobs->RequireRunning();
    const auto job = call.host().jobs->table().AwaitChange(request.id(), revision, kPatience);
    if (!job) continue;
    *response.mutable_job() = *job;
    call.Write(response);
    if (HasEnded(*job)) return;
  }
}

void CancelJob(Call& call, const v1::CancelJobRequest& request, v1::CancelJobResponse& response) {
  *response.mutable_job() = call.host().jobs->Cancel(request.id(), call.execution());
}

}  // namespace

std::vector<Method> TrainingMethods(const Gate& /*gate*/) {
  const std::string service = kTrainingService;
  return {
      {service + "TrainBatch", Role::kWrite, Lane::kTraining, Unary(TrainBatch)},
      {service + "UploadDataset", Role::kWrite, Lane::kTraining, UploadDataset},
      {service + "ListDatasets", Role::kRead, Lane::kManagement, Unary(ListDatasets)},
      {service + "DeleteDataset", Role::kWrite, Lane::kManagement, Unary(DeleteDataset)},
      {service + "StartJob", Role::kWrite, Lane::kTraining, Unary(StartJob)},
      {service + "GetJob", Role::kRead, Lane::kManagement, Unary(GetJob)},
      {service + "ListJobs", Role::kRead, Lane::kManagement, Unary(ListJobs)},
      {service + "WatchJob", Role::kRead, Lane::kWatching, WatchJob},
      {service + "CancelJob", Role::kWrite, Lane::kManagement, Unary(CancelJob)},
  };
}

}  // namespace rbm::server
