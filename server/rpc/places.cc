#include "server/rpc/places.h"

#include <algorithm>
#include <vector>

#include "core/base/error.h"

namespace rbm::server {
namespace {

// A shorter wait is the network's, and no sign of an idle caller.
constexpr auto kLeastIdleness = std::chrono::seconds(1);
// One place in so many is kept for other models than the busiest.
constexpr size_t kSpareShare = 8;

void EndAll(const std::vector<Places::Place::Interrupt>& interrupts, const char* reason) {
  for (const auto& interrupt : interrupts) {
    if (interrupt) interrupt(reason);
  }
}

}  // namespace

size_t Places::Open() const {
  const std::lock_guard lock(mutex_);
  return working_.size() + waiting_.size();
}

size_t Places::Lively(Clock::duration patience) const {
  const Clock::time_point cutoff = Clock::now() - patience;
  const std::lock_guard lock(mutex_);
  return working_.size() + std::ranges::count_if(waiting_, [&](const Place* place) {
           return place->waits_since_ > cutoff;
         });
}

void Places::EndUnread(Clock::duration patience) {
  const Clock::time_point cutoff = Clock::now() - patience;
  std::vector<Place::Interrupt> interrupts;
  {
    const std::lock_guard lock(mutex_);
    for (auto next = waiting_.begin(); next != waiting_.end() && (*next)->waits_since_ < cutoff;) {
      Place& place = **next++;
      if (place.wait_ == Place::Wait::kToSendLargeReply) interrupts.push_back(place.Evict());
    }
  }
  EndAll(interrupts, "the reply lay unread while other calls needed its memory");
}

bool Places::ShedReading() {
  std::vector<Place::Interrupt> interrupts;
  {
    const std::lock_guard lock(mutex_);
    std::vector<Place*> reading;
    std::ranges::copy_if(waiting_, std::back_inserter(reading), [](const Place* place) {
      return place->wait_ == Place::Wait::kForRequest;
    });
    for (size_t i = reading.size() / 2; i < reading.size(); ++i)
      interrupts.push_back(reading[i]->Evict());
  }
  EndAll(interrupts,
         "the server has too little memory left to read the request; try again shortly");
  return !interrupts.empty();
}

void Places::Place::Take(Places& lane) {
  Interrupt make_room;
  {
    const std::lock_guard lock(lane.mutex_);
    const bool crowded = lane.working_.size() + lane.waiting_.size() >= lane.places_ + kRoomToWait;
    if (lane.working_.size() >= lane.places_ ||
        (crowded && Clock::now() - lane.waiting_.front()->waits_since_ < kLeastIdleness)) {
      Fail(ErrorKind::kBusy,
           "the server is busy with {} such calls; try again shortly, or have the server's {} "
           "raised",
           lane.places_, lane.option_);
    }
    if (crowded) make_room = lane.waiting_.front()->Evict();
    lane_ = &lane;
    list_ = &lane.working_;
    position_ = list_->insert(list_->end(), this);
  }
  if (make_room) make_room("the call was idle, and gave way to another: too many are open");
}

void Places::Place::NameModel(std::string_view model) {
  if (lane_ == nullptr || model.empty()) return;
  const size_t share = lane_->places_ - lane_->places_ / kSpareShare;
  const std::lock_guard lock(lane_->mutex_);
  const auto same_model = [&](const Place* other) {
    return other != this && other->model_ == model;
  };
  if (lane_->working_.size() > share &&
      static_cast<size_t>(std::ranges::count_if(lane_->working_, same_model)) >= share) {
    Fail(ErrorKind::kBusy,
         "the server is busy with {} such calls for {}; try again shortly, or have the server's {} "
         "raised",
         share, Quote(model), lane_->option_);
  }
  model_ = model;
}

void Places::Place::AwaitCaller(Wait wait) {
  if (lane_ == nullptr) return;
  const std::lock_guard lock(lane_->mutex_);
  if (list_ == nullptr) return;
  lane_->waiting_.splice(lane_->waiting_.end(), *list_, position_);
  list_ = &lane_->waiting_;
  wait_ = wait;
  waits_since_ = Clock::now();
}

bool Places::Place::Resume() {
  if (lane_ == nullptr) return true;
  const std::lock_guard lock(lane_->mutex_);
  if (list_ == nullptr) return false;
  lane_->working_.splice(lane_->working_.end(), *list_, position_);
  list_ = &lane_->working_;
  return true;
}

void Places::Place::Leave() {
  if (lane_ != nullptr) {
    const std::lock_guard lock(std::exchange(lane_, nullptr)->mutex_);
    if (list_ != nullptr) std::exchange(list_, nullptr)->erase(position_);
  }
  interrupt_ = nullptr;
}

Places::Place::Interrupt Places::Place::Evict() {
  std::exchange(list_, nullptr)->erase(position_);
  return std::exchange(interrupt_, nullptr);
}

}  // namespace rbm::server
