#include "node-addon/binding/threads.h"

#include <pthread.h>

#include <chrono>
#include <condition_variable>
#include <memory>
#include <mutex>
#include <utility>
#include <vector>

namespace donky {
namespace {

constexpr std::chrono::seconds kIdleLife{5};

struct Thread {
  std::function<void()> work;
  std::condition_variable woken;
};

struct Pool {
  std::mutex mutex;
  // The last is taken first, so that those a burst has left can expire.
  std::vector<Thread*> idle;
};

[[clang::no_destroy]] Pool pool;

void* Work(void* argument) {
  const std::unique_ptr<Thread> self(static_cast<Thread*>(argument));
  pthread_setname_np(pthread_self(), "donky-tenant");
  for (;;) {
    std::exchange(self->work, nullptr)();
    std::unique_lock lock(pool.mutex);
    pool.idle.push_back(self.get());
    if (!self->woken.wait_for(lock, kIdleLife,
                              [&] { return self->work != nullptr; })) {
      std::erase(pool.idle, self.get());
      return nullptr;
    }
  }
}

}  // namespace

bool RunOnThread(std::function<void()> work) {
  {
    const std::scoped_lock lock(pool.mutex);
    if (!pool.idle.empty()) {
      pool.idle.back()->work = std::move(work);
      pool.idle.back()->woken.notify_one();
      pool.idle.pop_back();
      return true;
    }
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
