#include "node-addon/binding/threads.h"

#include <pthread.h>
#include <semaphore.h>

#include <cerrno>
#include <memory>
#include <utility>
#include <vector>

#include "donky-core/monitor/mutex.h"

namespace donky {
namespace {

constexpr time_t kIdleSeconds = 5;

struct Thread {
  std::function<void()> work;
  // Unlike a condition variable, it wakes nobody into a lock that is held.
  sem_t woken;
};

struct Pool {
  Mutex mutex;
  // The last is taken first, so that those a burst has left can expire.
  std::vector<Thread*> idle GUARDED_BY(mutex);
};

[[clang::no_destroy]] Pool pool;

// Returns false if no work has come, and the thread has left the pool.
bool AwaitWork(Thread* self) {
  {
    const Lock lock(pool.mutex);
    pool.idle.push_back(self);
  }
  timespec until{};
  clock_gettime(CLOCK_MONOTONIC, &until);
  until.tv_sec += kIdleSeconds;
  while (sem_clockwait(&self->woken, CLOCK_MONOTONIC, &until) != 0) {
    if (errno != ETIMEDOUT) continue;
    const Lock lock(pool.mutex);
    if (std::erase(pool.idle, self) != 0) return false;
    until.tv_sec += kIdleSeconds;
  }
  return true;
}

void* Work(void* argument) {
  const std::unique_ptr<Thread> self(static_cast<Thread*>(argument));
  pthread_setname_np(pthread_self(), "donky-tenant");
  sem_init(&self->woken, 0, 0);
  do {
    std::exchange(self->work, nullptr)();
  } while (AwaitWork(self.get()));
  return nullptr;
}

}  // namespace

bool RunOnThread(std::function<void()> work) {
  if (Lock lock(pool.mutex); !pool.idle.empty()) {
    Thread* idle = pool.idle.back();
    pool.idle.pop_back();
    lock.unlock();
    idle->work = std::move(work);
    sem_post(&idle->woken);
    return true;
  }
  auto* thread = new Thread{std::move(work)};
  pthread_t id;
  if (pthread_create(&id, nullptr, Work, thread) != 0) {
    delete thread;
    return false;
  }
  pthread_detach(id);
  return true;
}

}  // namespace donky
