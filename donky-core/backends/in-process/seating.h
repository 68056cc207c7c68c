// Decides which domains are accessible. Each of them holds a seat: a protection
// key, or under `pages` the only seat there is. The rest are stashed. It makes
// no system call of its own.
//
// A domain is busy only while its own code runs, never during a call that it
// makes. A thread that waits for a seat therefore holds none, and nested calls
// cannot deadlock.
#ifndef DONKY_BACKENDS_IN_PROCESS_SEATING_H_
#define DONKY_BACKENDS_IN_PROCESS_SEATING_H_

#include <atomic>
#include <condition_variable>
#include <mutex>
#include <optional>
#include <vector>

#include "donky-core/monitor/base.h"

namespace donky {

// The virtual functions are called under its lock.
class Seating : Immovable {
 public:
  static constexpr Nanos kTimeSlice = 10 * kMillisecond;

  class Seats {
   public:
    virtual ~Seats() = default;
    // Any free seat, and `preferred` if that is one.
    virtual std::optional<int> Open(std::optional<int> preferred) = 0;
    virtual void Close(int seat) = 0;
  };

  class Guest {
   public:
    // `weight` is the most mappings that it can have while seated.
    // If `paired`, it takes two seats at once.
    explicit Guest(size_t weight, bool paired = false)
        : paired(paired), weight_(weight) {}
    virtual ~Guest() = default;

    // Makes it inaccessible, before its seat is freed.
    virtual void Stash() = 0;
    // Asks those who keep it busy to release it soon.
    virtual void Preempt() = 0;

    // Stable while it is busy.
    int seat() const { return seat_.value_or(0); }
    int second_seat() const { return second_seat_; }

    const bool paired;
    std::atomic<bool> pinned = false;
    // It is stashed whenever it is not busy.
    std::atomic<bool> sealed = false;
    std::atomic<uint64_t> evictions = 0;

   private:
    friend class Seating;

    const size_t weight_;
    // The seat that it has, or had last.
    std::optional<int> seat_;
    int second_seat_ = 0;
    bool seated_ = false;
    size_t busy_ = 0;
    uint64_t last_used_ = 0;
  };

  // Seated guests weigh at most `max_weight` together, unless there is one.
  Seating(Seats* seats, size_t max_weight)
      : seats_(seats), max_weight_(max_weight) {}

  // Makes `guest` busy, evicting idle guests if need be. Threads that must wait
  // do so asleep and in order, and add it to `waited`; each time slice, the
  // guest that has been busy longest is preempted. Fails if no seat exists.
  bool Acquire(Guest* guest, Nanos* waited);
  // Makes `guest` busy only if it is seated, and never waits.
  bool Hold(Guest* guest);
  void Release(Guest* guest);
  // Frees the guest's seat, if it has one.
  void Remove(Guest* guest);

 private:
  bool TrySeat(Guest* guest);
  bool OpenSeats(Guest* guest);
  Guest* Oldest(bool busy) const;
  Guest* Victim(const Guest& newcomer) const;
  void Unseat(Guest* guest);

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
