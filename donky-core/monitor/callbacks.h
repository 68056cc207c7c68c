// The host's functions that are running for a domain on threads that the
// monitor started. The host cannot join those, and must know when it may free
// what its functions use.
#ifndef DONKY_MONITOR_CALLBACKS_H_
#define DONKY_MONITOR_CALLBACKS_H_

#include <atomic>

#include "donky-core/monitor/base.h"

namespace donky {

class Callbacks : Immovable {
 public:
  // Check that the domain is alive after making one, and only then call.
  class Scope : Immovable {
   public:
    explicit Scope(Callbacks* all)
        : count_(on_own_thread_ ? &all->count_ : nullptr) {
      if (count_ == nullptr) return;
      ++*count_;
      std::atomic_thread_fence(std::memory_order_seq_cst);
    }
    ~Scope() {
      if (count_ != nullptr && --*count_ == 0) count_->notify_all();
    }

   private:
    std::atomic<int>* const count_;
  };

  static void MarkOwnThread() { on_own_thread_ = true; }

  // For a domain that has ended. One callback never waits for another, which
  // could be waiting for it.
  void Await() const {
    if (on_own_thread_) return;
    while (const int count = count_) count_.wait(count);
  }

 private:
  static inline thread_local bool on_own_thread_ = false;
  std::atomic<int> count_ = 0;
};

}  // namespace donky

#endif  // DONKY_MONITOR_CALLBACKS_H_
