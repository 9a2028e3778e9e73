#include "server/ops/budget.h"

#include <algorithm>

#include "core/base/error.h"

namespace rbm::server {

void Budget::RequireRoomEver(size_t bytes, std::string_view what) const {
  if (bytes <= limit_ && used_ + bytes <= limit_) return;
  const size_t room = limit_ - std::min(limit_, cache_.preloaded());
  if (bytes <= room) return;
  Fail(ErrorKind::kResourceExhausted,
       "{} needs {:.1f} MiB of {}, and the server has {:.1f} MiB for all such things{}; make it "
       "smaller, or have its setting {} raised",
       what, bytes / 0x1p20, resource_, room / 0x1p20,
       room < limit_ ? " beside its preloaded models" : "", option_);
}

bool Budget::HasRoom(size_t bytes) const {
  return bytes <= limit_ &&
         (used_ + bytes <= limit_ || used_ + bytes <= limit_ + cache_.freeable());
}

bool Budget::Share::TryToAdd(size_t bytes) {
  if (bytes > budget_->limit_) return false;
  do {
    for (size_t used = budget_->used_; used + bytes <= budget_->limit_;) {
      if (!budget_->used_.compare_exchange_weak(used, used + bytes)) continue;
      bytes_ += bytes;
      return true;
    }
    // The cache is not emptied for a request that would fail all the same.
  } while (budget_->HasRoom(bytes) &&
           (budget_->used_ + bytes <= budget_->limit_ || budget_->cache_.free_some()));
  return false;
}

void Budget::Share::Add(size_t bytes, std::string_view what) {
  budget_->RequireRoomEver(bytes_ + bytes, what);
  if (TryToAdd(bytes)) return;
  Fail(ErrorKind::kBusy,
       "the server has too little {} left for {}; try again when less is in use, or have its "
       "setting {} raised",
       budget_->resource_, what, budget_->option_);
}

void Budget::Share::Force(size_t bytes) {
  budget_->used_ += bytes;
  bytes_ += bytes;
}

void Budget::Share::ShrinkTo(size_t bytes) {
  if (bytes < bytes_) budget_->used_ -= std::exchange(bytes_, bytes) - bytes;
}

}  // namespace rbm::server
