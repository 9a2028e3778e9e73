#pragma once

#include <atomic>
#include <functional>
#include <string>
#include <string_view>
#include <utility>

namespace rbm::server {

// A number of bytes to share out, of memory or of disk. Thread-safe.
class Budget {
 public:
  // Gives its bytes back when it ends. One thread uses it at a time.
  class Share {
   public:
    Share() = default;
    explicit Share(Budget& budget) : budget_(&budget) {}
    Share(Share&& other) noexcept
        : budget_(other.budget_), bytes_(std::exchange(other.bytes_, 0)) {}
    Share& operator=(Share&& other) noexcept {
      std::swap(budget_, other.budget_);
      std::swap(bytes_, other.bytes_);
      return *this;
    }
    ~Share() { ShrinkTo(0); }

    const Budget& budget() const { return *budget_; }
    size_t bytes() const { return bytes_; }
    // Throws kBusy or kResourceExhausted, and says that `what` needed them.
    void Add(size_t bytes, std::string_view what);
    bool TryToAdd(size_t bytes);
    // For what is there already, whether it fits or not.
    void Force(size_t bytes);
    void ShrinkTo(size_t bytes);

   private:
    Budget* budget_ = nullptr;
    size_t bytes_ = 0;
  };

  // Holds bytes that it gives back when the budget is short, and others that it never does.
  struct Cache {
    // Returns false if there was nothing to free.
    std::function<bool()> free_some = [] { return false; };
    std::function<size_t()> freeable = [] { return size_t{0}; };
    std::function<size_t()> preloaded = [] { return size_t{0}; };
  };

  // `resource` and `option` are for messages.
  Budget(size_t bytes, std::string resource, std::string option)
      : limit_(bytes), resource_(std::move(resource)), option_(std::move(option)) {}

  size_t limit() const { return limit_; }
  size_t used() const { return used_; }
  // Throws if the budget would be too little even with nothing else going on.
  void RequireRoomEver(size_t bytes, std::string_view what) const;
  // Whether they could be had now, if need be from the cache. It frees nothing.
  bool HasRoom(size_t bytes) const;

  // Set it before the budget is shared.
  void set_cache(Cache cache) { cache_ = std::move(cache); }

 private:
  const size_t limit_;
  const std::string resource_;
  const std::string option_;
  std::atomic<size_t> used_ = 0;
  Cache cache_;
};

}  // namespace rbm::server
