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

  // `resource` and `option` are for messages.
  Budget(size_t bytes, std::string resource, std::string option)
      : limit_(bytes), resource_(std::move(resource)), option_(std::move(option)) {}

  size_t limit() const { return limit_; }
  size_t used() const { return used_; }
  // Throws if even the whole budget would be too little.
  void RequireRoomEver(size_t bytes, std::string_view what) const;

  // Called when the budget is short, until it returns false. Set it before the budget is shared.
  void set_reclaim(std::function<bool()> reclaim) { reclaim_ = std::move(reclaim); }

 private:
  const size_t limit_;
  const std::string resource_;
  const std::string option_;
  std::atomic<size_t> used_ = 0;
  std::function<bool()> reclaim_;
};

}  // namespace rbm::server
