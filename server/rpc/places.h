#pragma once

#include <chrono>
#include <functional>
#include <list>
#include <mutex>
#include <string>

namespace rbm::server {

// Bounds the calls of one lane. Only a call that the server works on, or that queues for it, holds
// a place. One that waits for its caller does not, so idle streams keep nobody out. Those are
// bounded apart, and the one that has waited longest gives way to a newcomer. Thread-safe.
class Places {
 public:
  class Place;
  using Clock = std::chrono::steady_clock;

  // How many more calls than places may be open.
  static constexpr size_t kRoomToWait = 256;

  // `option` is for messages.
  Places(size_t places, const char* option) : places_(places), option_(option) {}

  size_t Open() const;
  // Those that are open, less those that have waited this long for their callers.
  size_t Lively(Clock::duration patience) const;
  // Ends the calls whose callers have left a reply unread for this long, which frees its memory.
  void EndUnread(Clock::duration patience);
  // Ends the newer half of the calls that wait for a request. Returns false if there is none.
  bool ShedReading();

 private:
  const size_t places_;
  const char* const option_;
  mutable std::mutex mutex_;
  std::list<Place*> working_;
  // The longest wait comes first.
  std::list<Place*> waiting_;
};

// One call's standing in its lane. Before Take() and after Leave(), nothing else has any effect.
// One thread uses it at a time.
class Places::Place {
 public:
  enum class Wait { kForRequest, kToSendReply, kToSendLargeReply };
  // Ends the call from any thread, and tells its caller the reason if it can. It may be called
  // just after the call has ended.
  using Interrupt = std::function<void(const char* reason)>;

  Place() = default;
  Place(const Place&) = delete;
  Place& operator=(const Place&) = delete;
  ~Place() { Leave(); }

  // To be called before Take().
  void set_interrupt(Interrupt interrupt) { interrupt_ = std::move(interrupt); }
  // Throws kBusy if the lane is full.
  void Take(Places& lane);
  // Throws kBusy if this model's calls leave too few places for the others'.
  void NameModel(std::string_view model);
  void AwaitCaller(Wait wait);
  // A call that was let in goes on, even if the lane has filled meanwhile. Returns false if it was
  // interrupted instead.
  bool Resume();
  void Leave();

 private:
  friend class Places;

  // Needs the lane's mutex. The result is to be called without it.
  Interrupt Evict();

  Places* lane_ = nullptr;
  // The lane's mutex guards the rest. An evicted call is in no list.
  std::list<Place*>* list_ = nullptr;
  std::list<Place*>::iterator position_;
  Wait wait_ = Wait::kForRequest;
  Clock::time_point waits_since_;
  std::string model_;
  Interrupt interrupt_;
};

}  // namespace rbm::server
