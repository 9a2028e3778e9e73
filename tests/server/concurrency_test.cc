#include <future>

#include "proto/wire/matrix_reader.h"
#include "proto/wire/matrix_writer.h"
#include "server/transport/refusals.h"
#include "server/transport/turns.h"
#include "tests/server/local_host.h"
#include "tests/support/expect.h"
#include "tests/support/files.h"
#include "tests/support/models.h"
#include "tests/support/reference.h"

namespace rbm::test {
namespace {

using namespace std::chrono_literals;

class Concurrency : public testing::Test {
 protected:
  server::Options MakeOptions() const {
    server::Options options;
    options.data_dir = folder.Path("data");
    options.threads = 3;
    options.checkpoint_seconds = 0.01;
    return options;
  }

  void Import(const std::string& name, const Rbm& rbm) {
    v1::ImportModelRequest request;
    request.set_name(name);
    request.set_data(SerializeModel(ModelOf(rbm), ""));
    local.CallWithBytes("ImportModel", request.SerializeAsString());
  }

  static std::string FeatureRequest(const std::string& model, ConstMatrixView rows) {
    v1::ComputeFeaturesRequest request;
    request.set_model(model);
    *request.mutable_rows() = wire::Pack(rows);
    return request.SerializeAsString();
  }

  Folder folder;
  LocalHost local{MakeOptions()};
};

Matrix FeaturesIn(const std::string& reply) {
  v1::ComputeFeaturesResponse response;
  response.ParseFromString(reply);
  return NumbersOf(wire::MatrixReader(response.features()).Read(0, response.features().rows()));
}

TEST_F(Concurrency, MergedCallsGetWhatEachWouldGetAlone) {
  Import("a", RandomRbm(70, 33, 0.5, 1));
  Import("b", RandomRbm(70, 5, 0.5, 2));
  std::vector<std::shared_ptr<server::QueuedCall>> calls;
  std::atomic<size_t> finished = 0;
  for (size_t n = 0; n < 40; ++n) {
    Matrix rows = n % 2 == 0 ? RandomFloats(1 + n / 2, 70, n)
                             : ToMatrix(RandomBits(1 + n % 5, 70, 0.4, n).view());
    if (n % 7 == 3) rows(0, 5) = NAN;
    const bool bad = n % 9 == 4;
    const bool late = n == 20;
    if (bad) rows(0, 6) = 7;
    const std::string request = FeatureRequest(n % 3 == 0 ? "a" : "b", rows.view());
    const auto check = [=, this, &finished](const std::exception_ptr& failure,
                                            const std::vector<std::string>& replies) {
      ++finished;
      ASSERT_EQ(failure != nullptr, bad || late) << n;
      if (failure) return;
      EXPECT_LT(
          LargestDifference(FeaturesIn(replies.at(0)).view(),
                            FeaturesIn(local.CallWithBytes("ComputeFeatures", request)[0]).view()),
          1e-5)
          << n;
    };
    calls.push_back(std::make_shared<LocalCall>(local.host, std::deque{request},
                                                late ? -1ms : kNoHurry, check));
  }
  {
    server::SoloQueue others(1, local.gate.metrics());
    server::AnswerTogether(calls, others);
  }
  EXPECT_EQ(finished, calls.size());
}

TEST(Turns, FewGoAtOnceAndInOrder) {
  server::Turns turns(2, 1h);
  std::vector<uint64_t> started;
  for (int i = 0; i < 4; ++i) turns.Await([&](uint64_t turn) { started.push_back(turn); });
  ASSERT_EQ(started.size(), 2U);
  turns.End(started[1]);
  EXPECT_EQ(started, (std::vector<uint64_t>{1, 2, 3}));
}

// If each lapsed only in its own turn, the last would start after 100 seconds.
TEST(Turns, StalledOnesLapseTogether) {
  std::promise<void> last;
  server::Turns turns(1, 100ms);
  for (int i = 0; i < 1000; ++i) turns.Await([](uint64_t /*turn*/) {});
  turns.Await([&](uint64_t /*turn*/) { last.set_value(); });
  EXPECT_EQ(last.get_future().wait_for(30s), std::future_status::ready);
}

TEST(Refusals, AFewLeaveAtOnceAndAStormIsHeldWithinItsMemory) {
  constexpr size_t kStorm = 1000;
  constexpr size_t kMostHeld = 300;
  std::atomic<size_t> sent = 0;
  std::atomic<size_t> held = 0;
  server::Refusals refusals(kMostHeld);
  const auto send = [&, here = std::this_thread::get_id()] {
    held += std::this_thread::get_id() == here ? 0 : 1;
    ++sent;
    sent.notify_one();
  };
  for (size_t i = 0; i < 10; ++i) refusals.Send(1, 1h, send);
  EXPECT_EQ(sent, 10U);
  for (size_t i = 10; i < kStorm; ++i) refusals.Send(1, 1h, send);
  EXPECT_GE(sent, kStorm - kMostHeld);
  for (size_t seen = sent; seen < kStorm; seen = sent) sent.wait(seen);
  EXPECT_GE(held, kMostHeld);
}

// Meant for the thread sanitizer too, which cannot see into gRPC.
TEST_F(Concurrency, EveryOperationAtOnceOnOneName) {
  const Rbm rbm = RandomRbm(200, 130, 0.1);
  const Matrix rows = ToMatrix(RandomBits(40, 200, 0.3).view());
  const std::string as_text =
      fmt::format("rows {{ rows: 40 columns: 200 encoding: ENCODING_BITS data: {} }}",
                  Escaped(wire::Pack(rows.view()).data()));
  local.Call("UploadDataset", "name: 'd' " + as_text);
  std::atomic<size_t> answered = 0;
  std::optional<server::SoloQueue> others(std::in_place, 2, local.gate.metrics());
  std::optional<server::FeatureQueue> queue(std::in_place, 2, local.gate.metrics(), *others);

  const std::vector<std::function<void()>> operations{
      [&] { Import("m", rbm); },
      [&] { local.Call("TrainBatch", "name: 'm' " + as_text); },
      [&] { local.Call("RestoreVersion", "model: 'm@1'"); },
      [&] { local.Call("DeleteModel", "name: 'm'"); },
      [&] { local.Call("Sample", "model: 'm' count: 300", 1ms); },
      [&] { local.Call("Score", "model: 'm' " + as_text); },
      [&] { local.host.registry.cache.UnloadIdle(0s); },
      [&] { local.gate.metrics().Text(); },
      [&] {
        const auto started =
            local.Call<v1::StartJobResponse>("StartJob",
                                             "spec { name: 'm' dataset: 'd' options { epochs: "
                                             "1000000 hidden_units: 130 gibbs_steps: 1 } }");
        std::this_thread::sleep_for(30ms);
        local.Call("CancelJob", fmt::format("id: '{}'", started.job().id()));
      },
      [&] {
        for (size_t call = 0; call < 12; ++call) {
          queue->Add(std::make_shared<LocalCall>(
              local.host, std::deque{FeatureRequest("m", rows.view().Slice(0, 3 * call + 1))},
              kNoHurry, [&answered](const auto& failure, const auto& /*replies*/) {
                answered += failure ? 0 : 1;
              }));
        }
      }};
  std::vector<std::future<void>> threads;
  for (size_t t = 0; t < 6; ++t) {
    threads.push_back(std::async(std::launch::async, [&, t] {
      for (size_t step = 0; step < 150; ++step) {
        try {
          operations[RandomKey(t).With(step).bits() % operations.size()]();
        } catch (const Error& error) {
          EXPECT_TRUE(error.kind() == ErrorKind::kNotFound ||
                      error.kind() == ErrorKind::kFailedPrecondition ||
                      error.kind() == ErrorKind::kCancelled)
              << error.what();
        }
      }
    }));
  }
  for (std::future<void>& thread : threads) thread.get();
  queue.reset();
  others.reset();
  EXPECT_GT(answered, 0U);
  local.host.registry.cache.UnloadIdle(0s);
  EXPECT_EQ(local.host.memory.used(), 0U);
}

}  // namespace
}  // namespace rbm::test
