#include "engine/workers.h"

#include <pthread.h>

#include <chrono>
#include <condition_variable>
#include <csignal>
#include <map>
#include <mutex>

#include "donky/guest.h"
#include "protocol/frame.h"

namespace donky::workers {
namespace {

constexpr std::chrono::milliseconds kIdleLife{500};

std::mutex mutex;
std::condition_variable changed;
// The most urgent first, and then in the order posted.
std::multimap<v8::TaskPriority, std::unique_ptr<v8::Task>, std::greater<>>
    queue;
size_t threads = 0;
size_t idle = 0;
bool resting = false;
bool allowed = false;

void* Work(void* /*unused*/) {
  std::unique_lock lock(mutex);
  for (;;) {
    idle++;
    changed.wait_for(lock, kIdleLife, [] { return !queue.empty() || resting; });
    idle--;
    if (queue.empty()) break;
    std::unique_ptr<v8::Task> task =
        std::move(queue.extract(queue.begin()).mapped());
    lock.unlock();
    task->Run();
    task = nullptr;
    lock.lock();
  }
  if (--threads == 0) resting = false;
  return nullptr;
}

bool StartThread() {
  // These are for the thread that runs scripts.
  sigset_t blocked;
  sigemptyset(&blocked);
  sigaddset(&blocked, SIGALRM);
  sigaddset(&blocked, protocol::kPollSignal);
  pthread_attr_t attributes;
  pthread_attr_init(&attributes);
  pthread_attr_setsigmask_np(&attributes, &blocked);
  // V8 allows every thread the depth of --stack-size.
  pthread_attr_setstacksize(&attributes, DONKY_STACK_SIZE);
  pthread_attr_setdetachstate(&attributes, PTHREAD_CREATE_DETACHED);
  pthread_t thread{};
  const int failure = pthread_create(&thread, &attributes, Work, nullptr);
  pthread_attr_destroy(&attributes);
  return failure == 0;
}

}  // namespace

size_t Limit() { return donky_argument() / protocol::kPerThread; }

void Allow() {
  const std::scoped_lock lock(mutex);
  allowed = true;
}

bool Post(v8::TaskPriority priority, std::unique_ptr<v8::Task>* task) {
  {
    const std::scoped_lock lock(mutex);
    if (!allowed) return false;
    if (queue.size() >= idle && threads < Limit() && StartThread()) threads++;
    if (threads == 0) return false;
    queue.emplace(priority, std::move(*task));
  }
  changed.notify_one();
  return true;
}

void Rest() {
  const std::scoped_lock lock(mutex);
  resting = threads != 0;
  changed.notify_all();
}

}  // namespace donky::workers
