#pragma once

#include <grpcpp/client_context.h>

#include <chrono>
#include <functional>
#include <string>

#include "client/credentials.h"
#include "core/base/error.h"
#include "core/table/cells.h"
#include "rbm/v1/inference_service.grpc.pb.h"
#include "rbm/v1/model_service.grpc.pb.h"
#include "rbm/v1/training_service.grpc.pb.h"

namespace rbm {

// A connection to one server, or to replicas: HOST:PORT,HOST:PORT or a DNS name with several
// addresses. Thread-safe. Failures are thrown as rbm::Error.
class Client {
 public:
  using Models = v1::ModelService::Stub;
  using Training = v1::TrainingService::Stub;
  using Inference = v1::InferenceService::Stub;
  // Fills in the next chunk of rows, or returns false at the end.
  using ChunkSource = std::function<bool(v1::Matrix&)>;
  using JobObserver = std::function<void(const v1::Job&)>;

  // Throws if no server answers within a few seconds.
  explicit Client(std::string address = "127.0.0.1:50051", const Credentials& credentials = {});

  // Any unary method, as in Call(&Client::Models::GetModel, request). A request that takes an id
  // and has none gets one, which makes it safe to repeat.
  template <typename Stub, typename Request, typename Response>
  Response Call(grpc::Status (Stub::*method)(grpc::ClientContext*, const Request&, Response*),
                const Request& request) const {
    if constexpr (requires { request.request_id(); }) {
      if (request.request_id().empty()) {
        Request identified = request;
        identified.set_request_id(FreshRequestId());
        return Call(method, identified);
      }
    }
    Response response;
    Retry(IsRepeatable(request), [&] {
      grpc::ClientContext context;
      Authorize(context);
      Check((StubOf<Stub>().*method)(&context, request, &response));
    });
    return response;
  }

  // Runs `attempt` again after growing pauses while the server is busy, and so has done nothing. If
  // it is `repeatable`, also while the server is away. All members do this by themselves, but for
  // those that take a source or a sink, which cannot be rewound.
  void Retry(bool repeatable, const std::function<void()>& attempt) const;
  // For how long; 10 seconds by default. Set it before the client is shared.
  void set_retry_seconds(double seconds) { retry_time_ = std::chrono::duration<double>(seconds); }

  // Throws unless the server is ready.
  void CheckHealth() const;

  // Uploads the rows, trains from scratch, waits, and returns the job that succeeded.
  v1::Job Train(const std::string& name, ConstMatrixView rows,
                const v1::TrainingOptions& options = {}) const;
  // p(h|v) for any number of rows.
  Matrix Features(const std::string& model, ConstMatrixView rows) const;

  // `first` has all but the rows. If the source throws, no dataset is made.
  v1::Dataset Upload(v1::UploadDatasetRequest first, const ChunkSource& chunks) const;
  // Deletes a dataset if it can, and never throws: for cleaning up after another failure.
  void Discard(const std::string& dataset) const;
  // If the job is to delete its datasets, they are deleted too when it is refused.
  v1::Job Start(const v1::JobSpec& spec) const;
  // Returns the job once it has succeeded, and throws if it fails or is cancelled.
  v1::Job Await(const std::string& job_id, const JobObserver& observer = nullptr) const;
  // `first` has all but the rows. There is one reply for each chunk. `chunks` is called on another
  // thread, so that reading, computing and writing overlap.
  void StreamFeatures(v1::StreamFeaturesRequest first, const ChunkSource& chunks,
                      const std::function<void(const v1::StreamFeaturesResponse&)>& on_reply) const;

  // These two move a file, and return the version's number.
  int64_t Export(
      const std::string& model, const std::function<void(std::string_view)>& sink,
      v1::ExportModelRequest::Format format = v1::ExportModelRequest::FORMAT_SAFETENSORS) const;
  int64_t Import(const std::string& name, const std::function<std::string_view()>& source) const;

  // For calls of your own.
  const std::shared_ptr<grpc::Channel>& channel() const { return channel_; }
  void Authorize(grpc::ClientContext& context) const;
  // Throws unless the status is OK.
  void Check(const grpc::Status& status) const;

 private:
  static std::string FreshRequestId();
  static bool IsRepeatable(const google::protobuf::Message& request);

  template <typename Stub>
  Stub& StubOf() const {
    return *std::get<std::unique_ptr<Stub>>(stubs_);
  }

  std::string address_;
  std::string token_;
  std::chrono::duration<double> retry_time_{10};
  std::shared_ptr<grpc::Channel> channel_;
  std::tuple<std::unique_ptr<Models>, std::unique_ptr<Training>, std::unique_ptr<Inference>> stubs_;
};

// How many rows of this width to send or ask for in one message.
size_t RowsPerChunk(size_t width);

Cells UnpackCells(const v1::Matrix& message);
// Throws at a cell that is no number.
Matrix Unpack(const v1::Matrix& message);

}  // namespace rbm
