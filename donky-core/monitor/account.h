// Counting something against a limit, from any thread. Pure.
#ifndef DONKY_MONITOR_ACCOUNT_H_
#define DONKY_MONITOR_ACCOUNT_H_

#include <atomic>
#include <memory>

#include "donky-core/monitor/base.h"

namespace donky {

class Account : Immovable {
 public:
  explicit Account(size_t limit) : limit_(limit) {}

  size_t limit() const { return limit_; }
  size_t used() const { return used_.load(std::memory_order_relaxed); }
  size_t peak() const { return peak_; }

 private:
  friend class Reservation;

  bool Take(size_t amount, bool overdraw) {
    size_t used = used_;
    do {
      if (!overdraw && (used > limit_ || amount > limit_ - used)) return false;
    } while (!used_.compare_exchange_weak(used, used + amount));
    size_t peak = peak_;
    while (peak < used + amount &&
           !peak_.compare_exchange_weak(peak, used + amount)) {
    }
    return true;
  }

  const size_t limit_;
  std::atomic<size_t> used_ = 0;
  std::atomic<size_t> peak_ = 0;
};

// A share of an account, which goes back when the reservation does. Without an
// account, any share can be had.
class Reservation {
 public:
  Reservation() = default;
  explicit Reservation(std::shared_ptr<Account> account)
      : account_(std::move(account)) {}
  Reservation(Reservation&& other) noexcept { *this = std::move(other); }
  Reservation& operator=(Reservation&& other) noexcept {
    std::swap(account_, other.account_);
    std::swap(amount_, other.amount_);
    return *this;
  }
  ~Reservation() { Resize(0); }

  // Returns false, and changes nothing, if the account has too little. With
  // `overdraw` it goes beyond the limit instead.
  bool Resize(size_t amount, bool overdraw = false) {
    if (account_ != nullptr) {
      if (amount < amount_) account_->used_ -= amount_ - amount;
      if (amount > amount_ && !account_->Take(amount - amount_, overdraw)) {
        return false;
      }
    }
    amount_ = amount;
    return true;
  }

  size_t amount() const { return amount_; }

 private:
  std::shared_ptr<Account> account_;
  size_t amount_ = 0;
};

}  // namespace donky

#endif  // DONKY_MONITOR_ACCOUNT_H_
