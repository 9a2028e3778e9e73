#include "client/client.h"

#include <grpcpp/create_channel.h>
#include <grpcpp/security/credentials.h>

#include <future>
#include <thread>

#include "client/balancing.h"
#include "core/base/random.h"
#include "health/health_service.grpc.pb.h"
#include "proto/wire/limits.h"
#include "proto/wire/matrix_reader.h"
#include "proto/wire/matrix_writer.h"
#include "proto/wire/secrets.h"
#include "proto/wire/status.h"

namespace rbm {
namespace {

// Long enough for a server that was started a moment ago.
constexpr auto kPatience = std::chrono::seconds(2);

bool UsesTls(const Credentials& credentials) {
  return credentials.tls || !credentials.ca_file.empty() || !credentials.cert_file.empty() ||
         !credentials.key_file.empty();
}

std::shared_ptr<grpc::ChannelCredentials> ForChannel(const Credentials& credentials) {
  if (!UsesTls(credentials)) return grpc::InsecureChannelCredentials();
  if (credentials.cert_file.empty() != credentials.key_file.empty())
    Reject("mutual TLS needs both a certificate and its key");
  const auto read = [](const std::string& path) {
    return path.empty() ? "" : wire::ReadSecret(path);
  };
  return grpc::SslCredentials(
      {read(credentials.ca_file), read(credentials.key_file), read(credentials.cert_file)});
}

std::shared_ptr<grpc::Channel> Connect(const std::string& address, const Credentials& credentials) {
  grpc::ChannelArguments arguments;
  arguments.SetMaxReceiveMessageSize(wire::kMaxMessageBytes);
  arguments.SetInt(GRPC_ARG_INITIAL_RECONNECT_BACKOFF_MS, 100);
  // A server that has frozen or vanished must not hold a call for ever.
  arguments.SetInt(GRPC_ARG_KEEPALIVE_TIME_MS, 30'000);
  arguments.SetInt(GRPC_ARG_HTTP2_MAX_PINGS_WITHOUT_DATA, 0);
  for (const char* local : {"127.", "localhost:", "[::1]", "0.0.0.0:"}) {
    if (address.starts_with(local)) arguments.SetInt(GRPC_ARG_ENABLE_HTTP_PROXY, 0);
  }
  const std::string target = Balance(address, arguments);
  auto channel = grpc::CreateCustomChannel(target, ForChannel(credentials), arguments);
  if (!channel->WaitForConnected(std::chrono::system_clock::now() + kPatience)) {
    FailWith(
        {"NO_SERVER"}, ErrorKind::kUnavailable,
        "no server answers at {} {}; start one with `rbm-server`, or check the address and TLS",
        Quote(address), UsesTls(credentials) ? "with TLS and these certificates" : "without TLS");
  }
  return channel;
}

Client::ChunkSource ChunksOf(ConstMatrixView rows, size_t chunk_rows) {
  return [rows, chunk_rows, next = size_t{0}](v1::Matrix& chunk) mutable {
    const size_t count = std::min(chunk_rows, rows.rows - next);
    chunk = wire::Pack(rows.Slice(next, count));
    next += count;
    return count != 0;
  };
}

// A stream that is merely dropped could pass for a whole one.
template <typename Stream, typename Body>
grpc::Status FinishOrCancel(grpc::ClientContext& context, Stream& stream, Body body) {
  try {
    body();
  } catch (...) {
    context.TryCancel();
    stream.Finish();
    throw;
  }
  return stream.Finish();
}

}  // namespace

Client::Client(std::string address, const Credentials& credentials)
    : address_(std::move(address)),
      token_(credentials.token.empty() ? "" : wire::TokensIn(credentials.token, "the token")[0]),
      channel_(Connect(address_, credentials)),
      stubs_(v1::ModelService::NewStub(channel_), v1::TrainingService::NewStub(channel_),
             v1::InferenceService::NewStub(channel_)) {}

void Client::Authorize(grpc::ClientContext& context) const {
  if (!token_.empty()) context.AddMetadata("authorization", "Bearer " + token_);
}

void Client::Check(const grpc::Status& status) const {
  if (status.ok()) return;
  if (status.error_code() == grpc::UNAVAILABLE) {
    Fail(ErrorKind::kUnavailable, "lost the server at {}: {}; try again when it is back", address_,
         status.error_message());
  }
  throw wire::ToError(status);
}

std::string Client::FreshRequestId() { return fmt::format("{:x}-{:x}", FreshSeed(), FreshSeed()); }

// If the first attempt went through, a second deletion or untagging would fail, and a second
// restoring could undo another caller's change.
bool Client::IsRepeatable(const google::protobuf::Message& request) {
  const std::string name(request.GetDescriptor()->name());
  return request.ByteSizeLong() <= wire::kMaxMessageBytes && !name.starts_with("Delete") &&
         !name.starts_with("Tag") && !name.starts_with("Restore");
}

void Client::Retry(bool repeatable, const std::function<void()>& attempt) const {
  constexpr std::chrono::milliseconds kLongestPause{1000};
  std::optional<std::chrono::steady_clock::time_point> first_failure;
  for (std::chrono::milliseconds pause = wire::kFirstPause;;
       pause = std::min(2 * pause, kLongestPause)) {
    try {
      return attempt();
    } catch (const Error& error) {
      // gRPC itself drops calls when its buffers are full, and then gives no reason.
      const bool dropped =
          error.kind() == ErrorKind::kUnavailable ||
          (error.kind() == ErrorKind::kResourceExhausted && error.info().reason.empty());
      const bool busy = error.kind() == ErrorKind::kBusy;
      if (!busy && !(repeatable && dropped)) throw;
      const auto now = std::chrono::steady_clock::now();
      if (!first_failure) first_failure = now;
      // No longer kBusy, so that a Retry() around this one does not begin anew.
      if (now + pause > *first_failure + retry_time_)
        throw Error(busy ? ErrorKind::kResourceExhausted : error.kind(), error.what(),
                    error.info());
    }
    // Callers who were refused together must not all come back together.
    std::this_thread::sleep_for(pause * (1 + RandomKey(FreshSeed()).Uniform()) / 2);
  }
}

void Client::CheckHealth() const {
  using Response = grpc::health::v1::HealthCheckResponse;
  grpc::ClientContext context;
  Authorize(context);
  context.set_deadline(std::chrono::system_clock::now() + kPatience);
  Response response;
  Check(grpc::health::v1::Health::NewStub(channel_)->Check(&context, {}, &response));
  if (response.status() != Response::SERVING) {
    Fail(ErrorKind::kUnavailable, "the server at {} is not ready", address_);
  }
}

v1::Job Client::Train(const std::string& name, ConstMatrixView rows,
                      const v1::TrainingOptions& options) const {
  v1::JobSpec spec;
  spec.set_name(name);
  v1::UploadDatasetRequest first;
  first.set_temporary(true);
  Retry(true,
        [&] { spec.set_dataset(Upload(first, ChunksOf(rows, RowsPerChunk(rows.cols))).name()); });
  *spec.mutable_options() = options;
  spec.set_delete_datasets(true);
  return Await(Start(spec).id());
}

v1::Job Client::Start(const v1::JobSpec& spec) const {
  v1::StartJobRequest request;
  *request.mutable_spec() = spec;
  try {
    return Call(&Training::StartJob, request).job();
  } catch (const Error&) {
    if (spec.delete_datasets()) {
      Discard(spec.dataset());
      Discard(spec.valid_dataset());
      Discard(spec.labels_dataset());
      Discard(spec.valid_labels_dataset());
    }
    throw;
  }
}

void Client::Discard(const std::string& dataset) const {
  if (dataset.empty()) return;
  grpc::ClientContext context;
  Authorize(context);
  v1::DeleteDatasetRequest request;
  v1::DeleteDatasetResponse response;
  request.set_name(dataset);
  StubOf<Training>().DeleteDataset(&context, request, &response);
}

Matrix Client::Features(const std::string& model, ConstMatrixView rows) const {
  v1::GetModelRequest lookup;
  lookup.set_model(model);
  const v1::GetModelResponse found = Call(&Models::GetModel, lookup);
  const v1::Version& version = found.detail().version();
  v1::StreamFeaturesRequest first;
  first.set_model(fmt::format("{}@{}", found.model().name(), version.number()));
  Matrix features(rows.rows, version.hidden_units());
  Retry(true, [&] {
    size_t next = 0;
    StreamFeatures(first, ChunksOf(rows, RowsPerChunk(std::max(rows.cols, features.cols()))),
                   [&](const v1::StreamFeaturesResponse& reply) {
                     const Matrix chunk = Unpack(reply.features());
                     for (size_t r = 0; r < chunk.rows(); ++r) {
                       std::ranges::copy(chunk.row(r), features.row(next++).begin());
                     }
                   });
  });
  return features;
}

v1::Dataset Client::Upload(v1::UploadDatasetRequest first, const ChunkSource& chunks) const {
  grpc::ClientContext context;
  Authorize(context);
  v1::UploadDatasetResponse response;
  const auto stream = StubOf<Training>().UploadDataset(&context, &response);
  Check(FinishOrCancel(context, *stream, [&] {
    for (first.set_more(true); chunks(*first.mutable_rows()) && stream->Write(first);
         first.set_more(true))
      first.Clear();
    stream->WriteLast({}, {});
  }));
  return response.dataset();
}

v1::Job Client::Await(const std::string& job_id, const JobObserver& observer) const {
  v1::WatchJobRequest request;
  request.set_id(job_id);
  v1::Job job;
  // The job outlives a restart of the server. The time for retries begins anew whenever the server
  // has answered.
  for (bool ended = false; !ended;) {
    Retry(true, [&] {
      grpc::ClientContext context;
      Authorize(context);
      const auto stream = StubOf<Training>().WatchJob(&context, request);
      bool answered = false;
      const grpc::Status status = FinishOrCancel(context, *stream, [&] {
        for (v1::WatchJobResponse response; stream->Read(&response); answered = true) {
          job = response.job();
          if (observer) observer(job);
        }
      });
      ended = status.ok();
      if (status.error_code() != grpc::UNAVAILABLE) return Check(status);
      if (answered) return;
      FailWith({"JOB_GOES_ON", {{"job", job_id}}}, ErrorKind::kUnavailable,
               "lost the server at {}; when it is back, {} goes on", address_, job_id);
    });
  }
  if (job.state() == v1::Job::STATE_CANCELLED) {
    Fail(ErrorKind::kCancelled, "{} was cancelled, and added no version", job_id);
  }
  Check({static_cast<grpc::StatusCode>(job.error_code()), job.error_message()});
  return job;
}

void Client::StreamFeatures(
    v1::StreamFeaturesRequest first, const ChunkSource& chunks,
    const std::function<void(const v1::StreamFeaturesResponse&)>& on_reply) const {
  grpc::ClientContext context;
  Authorize(context);
  const auto stream = StubOf<Inference>().StreamFeatures(&context);
  std::future<void> sending = std::async(std::launch::async, [&] {
    try {
      while (chunks(*first.mutable_rows()) && stream->Write(first)) {
      }
    } catch (...) {
      context.TryCancel();
      throw;
    }
    stream->WritesDone();
  });
  Check(FinishOrCancel(context, *stream, [&] {
    try {
      for (v1::StreamFeaturesResponse response; stream->Read(&response);) on_reply(response);
    } catch (...) {
      context.TryCancel();
      sending.wait();
      throw;
    }
    sending.get();
  }));
}

int64_t Client::Export(const std::string& model, const std::function<void(std::string_view)>& sink,
                       v1::ExportModelRequest::Format format) const {
  grpc::ClientContext context;
  Authorize(context);
  v1::ExportModelRequest request;
  request.set_model(model);
  request.set_format(format);
  const auto stream = StubOf<Models>().ExportModel(&context, request);
  int64_t version = 0;
  Check(FinishOrCancel(context, *stream, [&] {
    for (v1::ExportModelResponse piece; stream->Read(&piece); version = piece.version()) {
      sink(piece.data());
    }
  }));
  return version;
}

int64_t Client::Import(const std::string& name,
                       const std::function<std::string_view()>& source) const {
  grpc::ClientContext context;
  Authorize(context);
  v1::ImportModelResponse response;
  const auto stream = StubOf<Models>().ImportModel(&context, &response);
  Check(FinishOrCancel(context, *stream, [&] {
    v1::ImportModelRequest piece;
    piece.set_name(name);
    piece.set_request_id(FreshRequestId());
    do {
      piece.set_data(std::string(source()));
    } while (stream->Write(piece) && !piece.data().empty());
    stream->WritesDone();
  }));
  return response.version();
}

size_t RowsPerChunk(size_t width) {
  constexpr size_t kCells = size_t{1} << 20;
  constexpr size_t kMostRows = 16384;
  // A power of two, so that chunks end where the server's blocks do.
  return std::bit_floor(std::clamp<size_t>(kCells / std::max<size_t>(width, 1), 1, kMostRows));
}

Cells UnpackCells(const v1::Matrix& message) {
  return Cells(wire::MatrixReader(message).Read(0, message.rows()));
}

Matrix Unpack(const v1::Matrix& message) {
  return NumbersOf(wire::MatrixReader(message).Read(0, message.rows()));
}

}  // namespace rbm
