#include "server/rpc/feature_queue.h"

#include "server/rpc/inference.h"
#include "server/rpc/request_rows.h"

namespace rbm::server {
namespace {

// Larger calls gain nothing from company.
constexpr size_t kMostRowsToMerge = 16;
constexpr size_t kMostCallsInBatch = 64;
// In rows times weights: at most some 25 microseconds, and some 300.
constexpr size_t kQuickWork = size_t{1} << 19;
constexpr size_t kWorkWorthSharing = size_t{1} << 25;

size_t WorkOf(size_t rows, const Model& model) {
  return model.machine->is_one_product() ? rows * model.visible().size() * model.hidden().size()
                                         : SIZE_MAX;
}

struct Member {
  explicit Member(QueuedCall& queued) : call(queued) {}

  // Runs a part of the call, and finishes the call if that was its last part or has failed.
  template <typename Part>
  void Run(Part part) {
    try {
      if (!part()) return;
      call.Write(response, true);
    } catch (...) {
      return call.Finish(std::current_exception());
    }
    call.Finish(nullptr);
  }

  // Returns whether the rows can join others. They are then in `visible`.
  bool Begin(std::shared_ptr<const Snapshot> pinned) {
    const v1::ComputeFeaturesRequest& request = call.request();
    snapshot = std::move(pinned);
    response.set_version(snapshot->number);
    query = QueryOf(request, request.first_row(), response);
    const Model& model = snapshot->model;
    if (!model.machine->is_one_product() || query.layer > 1 || query.seed ||
        request.rows().has_sparse() || request.rows().rows() > kMostRowsToMerge)
      return false;
    input.emplace(request.rows(), model, query.first_row);
    visible = input->Read(0, input->rows());
    if (HasHoles(visible)) return false;
    PrepareFor(call, model, visible.rows(), model.hidden().size(),
               query.encoding == v1::ENCODING_TEXT);
    return true;
  }

  QueuedCall& call;
  v1::ComputeFeaturesResponse response;
  std::shared_ptr<const Snapshot> snapshot;
  FeatureQuery query{};
  std::optional<RequestRows> input;
  RowsView visible;
};

Matrix JointFeatures(const std::vector<Member*>& group) {
  const Model& model = group[0]->snapshot->model;
  size_t rows = 0;
  for (const Member* member : group) rows += member->visible.rows();
  States visible(rows, model.visible().size(), group[0]->visible.packed());
  for (size_t first = 0; const Member* member : group) {
    CopyRows(member->visible, visible.view().Slice(first, member->visible.rows()));
    first += member->visible.rows();
  }
  Matrix means(rows, model.hidden().size());
  model.machine->Features(
      1, visible.view(), {.means = means.view()},
      Execution(WorkOf(rows, model) >= kWorkWorthSharing ? &group[0]->call.host().pool : nullptr));
  return means;
}

void AnswerGroup(const std::vector<Member*>& group) {
  Matrix means;
  for (size_t first = 0; Member * member : group) {
    const size_t rows = member->visible.rows();
    member->Run([&] {
      if (means.rows() == 0) means = JointFeatures(group);
      wire::MatrixWriter(
          *member->response.mutable_features(), rows, means.cols(),
          FeatureEncoding(member->snapshot->model, member->query, member->input->encoding()))
          .Append(means.view().Slice(first, rows));
      return true;
    });
    first += rows;
  }
}

void RequireCaller(const QueuedCall& call) {
  if (call.IsCancelled()) Fail(ErrorKind::kCancelled, "the caller has gone");
}

void AnswerAlone(QueuedCall& call) {
  Member member(call);
  member.Run([&] {
    RequireCaller(call);
    const v1::ComputeFeaturesRequest& request = call.request();
    Answer(call, *call.host().registry.cache.Pin(Reference(request.model())), request,
           member.response);
    return true;
  });
}

}  // namespace

bool AnswerIfQuick(QueuedCall& call) {
  Member member(call);
  std::optional<bool> quick;
  member.Run([&] {
    auto snapshot = call.host().registry.cache.PinIfLoaded(Reference(call.request().model()));
    quick = snapshot && WorkOf(call.request().rows().rows(), snapshot->model) <= kQuickWork &&
            member.Begin(std::move(snapshot));
    return false;
  });
  if (quick == true) AnswerGroup({&member});
  return quick != false;
}

const v1::ComputeFeaturesRequest& QueuedCall::request() {
  if (!request_) ReadFirst(request_.emplace());
  return *request_;
}

void AnswerTogether(std::span<const std::shared_ptr<QueuedCall>> calls, SoloQueue& others) {
  std::deque<Member> members;
  std::map<std::pair<const Snapshot*, bool>, std::vector<Member*>> groups;
  for (const auto& call : calls) {
    Member& member = members.emplace_back(*call);
    member.Run([&] {
      RequireCaller(*call);
      auto snapshot = call->host().registry.cache.PinIfLoaded(Reference(call->request().model()));
      if (snapshot && member.Begin(std::move(snapshot))) {
        groups[{member.snapshot.get(), member.visible.packed()}].push_back(&member);
      } else {
        others.Add(call, call->request().model());
      }
      return false;
    });
  }
  for (const auto& [kind, group] : groups) AnswerGroup(group);
}

void SoloQueue::Add(std::shared_ptr<QueuedCall> call, std::string_view model) {
  call->NameModel(model);
  Entry entry{std::move(call), std::string(Call::ModelNameIn(model))};
  const std::lock_guard lock(mutex_);
  if (running_.size() >= at_once_ && running_.contains(entry.model))
    return waiting_.push_back(std::move(entry));
  const std::string name = entry.model;
  workers_.Run([this, first = std::move(entry)]() mutable { Serve(std::move(first)); });
  running_.insert(name);
}

void SoloQueue::Serve(Entry entry) {
  while (true) {
    metrics_.CountBatch(1);
    AnswerAlone(*std::exchange(entry.call, nullptr));
    const std::lock_guard lock(mutex_);
    running_.erase(running_.find(entry.model));
    auto next = running_.contains(entry.model)
                    ? waiting_.end()
                    : std::ranges::find(waiting_, entry.model, &Entry::model);
    if (next == waiting_.end() && running_.size() < at_once_) next = waiting_.begin();
    if (next == waiting_.end()) return;
    entry = std::move(*next);
    waiting_.erase(next);
    running_.insert(entry.model);
  }
}

FeatureQueue::FeatureQueue(size_t workers, Metrics& metrics, SoloQueue& others)
    : metrics_(metrics), others_(others) {
  for (size_t i = 0; i < workers; ++i) workers_.emplace_back([this] { Serve(); });
}

FeatureQueue::~FeatureQueue() {
  {
    const std::lock_guard lock(mutex_);
    stopping_ = true;
  }
  added_.notify_all();
  for (std::thread& worker : workers_) worker.join();
}

bool FeatureQueue::IsEmpty() {
  const std::lock_guard lock(mutex_);
  return waiting_.empty();
}

void FeatureQueue::Add(std::shared_ptr<QueuedCall> call) {
  {
    const std::lock_guard lock(mutex_);
    waiting_.push_back(std::move(call));
  }
  added_.notify_one();
}

void FeatureQueue::Serve() {
  for (std::vector<std::shared_ptr<QueuedCall>> taken;; taken.clear()) {
    {
      std::unique_lock lock(mutex_);
      added_.wait(lock, [this] { return stopping_ || !waiting_.empty(); });
      for (; !waiting_.empty() && taken.size() < kMostCallsInBatch; waiting_.pop_front())
        taken.push_back(std::move(waiting_.front()));
    }
    if (taken.empty()) return;
    metrics_.CountBatch(taken.size());
    AnswerTogether(taken, others_);
  }
}

}  // namespace rbm::server
