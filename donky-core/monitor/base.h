// Small types that the whole monitor uses.
#ifndef DONKY_MONITOR_BASE_H_
#define DONKY_MONITOR_BASE_H_

#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <cstddef>
#include <cstdint>
#include <ctime>
#include <limits>
#include <utility>

#include "donky/donky.h"

namespace donky {

constexpr size_t kKiB = 1024;
constexpr size_t kMiB = 1024 * kKiB;
constexpr size_t kGiB = 1024 * kMiB;
constexpr size_t kPageSize = 4 * kKiB;

constexpr uintptr_t PageDown(uintptr_t n) { return n & ~(kPageSize - 1); }
constexpr uintptr_t PageUp(uintptr_t n) { return PageDown(n + kPageSize - 1); }

// Addresses in a domain. The monitor passes them to the kernel and never reads
// or writes through them.
struct Range {
  uintptr_t begin = 0;
  uintptr_t end = 0;

  constexpr size_t size() const { return end - begin; }
  constexpr bool Has(uintptr_t address) const {
    return begin <= address && address < end;
  }
  bool operator==(const Range&) const = default;
};

// Nanoseconds on CLOCK_MONOTONIC.
using Nanos = int64_t;
constexpr Nanos kMillisecond = 1'000'000;
constexpr Nanos kSecond = 1000 * kMillisecond;
constexpr Nanos kNever = std::numeric_limits<Nanos>::max();
Nanos Now();
// Of any clock. 0 if it cannot be read.
Nanos TimeOn(clockid_t clock);

// A duration from the host's options, cut so that a time plus it cannot
// overflow.
constexpr Nanos Bounded(uint64_t duration) {
  return static_cast<Nanos>(std::min<uint64_t>(duration, kNever / 4));
}

// For a flag that every call looks at, and that is seldom set. Only a true
// result orders other accesses: on RISC-V, each fence empties the pipeline.
inline bool IsRaised(const std::atomic<bool>& flag) {
  return flag.load(std::memory_order_relaxed) && flag.load();
}

// Fills at most 256 bytes from the kernel's generator.
void FillRandom(void* to, size_t size);
uint64_t RandomBelow(uint64_t bound);

// One of donky_doorbells, or 0. A pipe that is full has been rung already.
void Ring(int doorbell);

// Starts a detached thread that blocks every signal, so that the host's own
// threads take them. Returns an errno.
int StartQuietThread(void* (*function)(void*), void* argument);

// These fill in `error`, unless it is null, and return false.
[[gnu::cold, gnu::format(printf, 3, 4)]] bool Fail(donky_error* error,
                                                   donky_code code,
                                                   const char* format, ...);
[[gnu::cold]] bool FailAs(donky_error* error, const donky_error& reason);

// Fails because `action` did with `number`, an errno: DONKY_LIMIT if the system
// ran out of something, and DONKY_UNSUPPORTED otherwise.
bool FailErrno(donky_error* error, int number, const char* action);

class UniqueFd {
 public:
  UniqueFd() = default;
  explicit UniqueFd(int fd) : fd_(fd) {}
  UniqueFd(UniqueFd&& other) noexcept : fd_(std::exchange(other.fd_, -1)) {}
  UniqueFd& operator=(UniqueFd&& other) noexcept {
    std::swap(fd_, other.fd_);
    return *this;
  }
  ~UniqueFd() {
    if (fd_ >= 0) close(fd_);
  }

  int get() const { return fd_; }
  explicit operator bool() const { return fd_ >= 0; }

 private:
  int fd_ = -1;
};

// For objects that own a mapping, or that others point to.
class Immovable {
 public:
  Immovable(const Immovable&) = delete;
  Immovable& operator=(const Immovable&) = delete;

 protected:
  Immovable() = default;
  ~Immovable() = default;
};

}  // namespace donky

#endif  // DONKY_MONITOR_BASE_H_
