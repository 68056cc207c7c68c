// A mutex that Clang's -Wthread-safety understands, and the annotations for
// what it guards.
#ifndef DONKY_MONITOR_MUTEX_H_
#define DONKY_MONITOR_MUTEX_H_

#include <chrono>
#include <condition_variable>
#include <cstdint>
#include <mutex>

// After a field: it is used only while the mutex is held.
#define GUARDED_BY(mutex) __attribute__((guarded_by(mutex)))
// After a function: its caller holds the mutex, or must not hold it.
#define REQUIRES(...) __attribute__((requires_capability(__VA_ARGS__)))
#define EXCLUDES(...) __attribute__((locks_excluded(__VA_ARGS__)))

namespace donky {

class __attribute__((capability("mutex"))) Mutex : public std::mutex {
 public:
  bool TryLock() __attribute__((try_acquire_capability(true))) {
    return try_lock();
  }
};

// Holds a mutex until the end of its scope, except between unlock() and lock().
class __attribute__((scoped_lockable)) Lock {
 public:
  explicit Lock(Mutex& mutex) __attribute__((acquire_capability(mutex)))
      : lock_(mutex) {}
  // For a mutex that TryLock() has taken.
  Lock(Mutex& mutex, std::adopt_lock_t adopt) REQUIRES(mutex)
      : lock_(mutex, adopt) {}
  // NOLINTNEXTLINE(modernize-use-equals-default): the attribute needs a body.
  ~Lock() __attribute__((release_capability)) {}

  void lock() __attribute__((acquire_capability)) { lock_.lock(); }
  void unlock() __attribute__((release_capability)) { lock_.unlock(); }

  // These sleep without the mutex, and may wake for no reason. WaitFor()
  // returns false if the time ran out.
  void Wait(std::condition_variable& condition) { condition.wait(lock_); }
  bool WaitFor(std::condition_variable& condition, int64_t nanoseconds) {
    return condition.wait_for(lock_, std::chrono::nanoseconds(nanoseconds)) ==
           std::cv_status::no_timeout;
  }

 private:
  std::unique_lock<std::mutex> lock_;
};

}  // namespace donky

#endif  // DONKY_MONITOR_MUTEX_H_
