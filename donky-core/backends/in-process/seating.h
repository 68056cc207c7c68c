// Decides which domains are accessible. Each of them holds a seat: a protection
// key, or under `pages` the only seat there is. The rest are stashed. It makes
// no system call of its own.
//
// A domain is busy only while its own code runs, never during a call to the
// host. A thread that waits for a seat therefore holds none, and nested calls
// cannot deadlock.
#ifndef DONKY_BACKENDS_IN_PROCESS_SEATING_H_
#define DONKY_BACKENDS_IN_PROCESS_SEATING_H_

#include <condition_variable>
#include <mutex>
#include <optional>
#include <vector>

#include "donky-core/monitor/base.h"

namespace donky {

class Seating : Immovable {
 public:
  // Called under the lock.
  class Seats {
   public:
    virtual ~Seats() = default;
    virtual std::optional<int> Open() = 0;
    // Makes `arena` inaccessible, and only then frees `seat`.
    virtual void Close(int seat, Range arena) = 0;
  };

  struct Guest {
    Range arena;
    // The most mappings that it can have while seated.
    size_t weight = 0;
    // The rest belong to Seating. `seat` is stable while the guest is busy.
    int seat = 0;
    bool seated = false;
    bool busy = false;
    uint64_t last_used = 0;
  };

  enum class Result : uint8_t { kStillSeated, kNewlySeated, kNoSeatExists };

  // Seated guests weigh at most `max_weight` together, unless there is one.
  Seating(Seats* seats, size_t max_weight)
      : seats_(seats), max_weight_(max_weight) {}

  // Makes `guest` busy, evicting the least recently used idle guests if need
  // be. Threads that must wait do so asleep and in order, and add it to
  // `waited`.
  Result Acquire(Guest* guest, Nanos* waited);
  void Release(Guest* guest);
  // Frees the guest's seat, if it has one.
  void Remove(Guest* guest);

 private:
  bool TrySeat(Guest* guest);
  void Evict(Guest* guest);

  Seats* seats_;
  size_t max_weight_;
  std::mutex mutex_;
  std::condition_variable changed_;
  std::vector<Guest*> seated_;
  size_t weight_ = 0;
  uint64_t next_ticket_ = 0;
  uint64_t serving_ = 0;
};

}  // namespace donky

#endif  // DONKY_BACKENDS_IN_PROCESS_SEATING_H_
