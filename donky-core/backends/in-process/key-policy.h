// Decides which domains hold key slots, when more domains want to run than
// there are slots. Pure: it has no lock, no clock and no system call.
//
// A queue in order of arrival is not fair. A domain that spins uses a whole
// time slice in each turn, while a domain that makes short calls uses
// microseconds and then goes to the back again. So:
//
// - While any thread waits, each holder is charged for the time that it keeps
//   its slot. The waiter that has been charged least goes next.
// - A holder is preempted once it is a time slice ahead of that waiter. A quiet
//   domain is that far behind already, and so preempts at once.
// - A holder keeps its slot through a short absence, such as a call to the
//   host, if it is half a slice behind the waiter. A waiter that was preempted
//   is a busy one, and for that the absence may be longer and the holder up to
//   a slice ahead: busy domains also slow the host's answer down.
// - An endless stream of new domains would always have been charged least. So
//   the oldest waiter goes next after kMaxDelay, once it has been passed over.
//   Time alone would restore the order of arrival whenever evictions are slow.
#ifndef DONKY_BACKENDS_IN_PROCESS_KEY_POLICY_H_
#define DONKY_BACKENDS_IN_PROCESS_KEY_POLICY_H_

#include <atomic>
#include <vector>

#include "donky-core/monitor/base.h"

namespace donky {

class KeyPolicy {
 public:
  static constexpr Nanos kTimeSlice = 10 * kMillisecond;
  static constexpr Nanos kMaxAbsence = 2 * kMillisecond;
  static constexpr Nanos kMaxDelay = 3 * kTimeSlice;
  // How far a domain's charge can be behind the others', and ahead.
  static constexpr Nanos kMaxCredit = 5 * kTimeSlice;
  static constexpr Nanos kMaxDebt = kSecond;

  enum class State : uint8_t {
    kStashed,
    // A thread is taking or freeing its slots, without the cache's lock.
    kChanging,
    kResident,
    // Resident, but chosen for eviction: no more threads may enter it.
    kLeaving,
  };

  // One domain.
  struct Entry {
    bool resident() const {
      return state == State::kResident || state == State::kLeaving;
    }

    // The mappings that it takes while it is resident.
    size_t weight = 1;
    State state = State::kStashed;
    // How many threads are in it.
    int users = 0;
    bool preempted = false;
    Nanos charge = 0;
    Nanos left_at = 0;
    Nanos safe_until = 0;
    // These two change without the cache's lock.
    std::atomic<bool> pinned = false;
    std::atomic<uint64_t> last_used = 0;
  };

  // Holders weigh at most `max_weight` together, unless there is only one.
  explicit KeyPolicy(size_t max_weight) : max_weight_(max_weight) {}

  // Sets the time for all the other functions, and charges the holders.
  void Advance(Nanos now);

  // A domain is in the queue once for each thread that waits for it.
  void Enqueue(Entry* entry);
  void Dequeue(Entry* entry);
  // The domain whose turn it is, or null if nobody waits.
  Entry* Next() const;
  // Lets one waiting thread into a domain that has its slots.
  void Admit(Entry* entry);
  void Leave(Entry* entry) const;

  // The holder that must make room for Next(), or null if Next() must wait. An
  // idle one goes first, the least recently used, and a pinned one last.
  Entry* Victim() const;
  void SetState(Entry* entry, State state);

  // Returns false if a holder has grown, and the holders no longer fit.
  bool SetWeight(Entry* entry, size_t weight);
  bool Fits(const Entry& entry) const;
  bool AnyIs(State state) const { return Find(state) != nullptr; }
  // Every domain that is not stashed.
  const std::vector<Entry*>& holders() const { return holders_; }

 private:
  Entry* Find(State state) const;
  bool IsOverdue(const Entry* entry) const;

  const size_t max_weight_;
  std::vector<Entry*> holders_;
  size_t held_weight_ = 0;
  // In order of arrival, and since when the first has been first.
  std::vector<Entry*> queue_;
  Nanos first_since_ = 0;
  bool first_passed_over_ = false;
  Nanos now_ = 0;
  // Follows the least charge of the domains that compete, and never falls.
  Nanos floor_ = 0;
};

}  // namespace donky

#endif  // DONKY_BACKENDS_IN_PROCESS_KEY_POLICY_H_
