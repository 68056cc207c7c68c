#include "engine/workers.h"

#include <pthread.h>

#include <atomic>
#include <chrono>
#include <condition_variable>
#include <csignal>
#include <map>
#include <mutex>

#include "allocators/page-cache.h"
#include "donky/guest.h"
#include "protocol/frame.h"
#include "protocol/inspector.h"

namespace donky::workers {
namespace {

constexpr std::chrono::milliseconds kIdleLife{500};

std::mutex mutex;
std::condition_variable changed;
// The most urgent first, and then in the order posted.
std::multimap<v8::TaskPriority, std::unique_ptr<v8::Task>, std::greater<>>
    queue;
std::atomic<size_t> threads = 0;
size_t idle = 0;
bool resting = false;
bool allowed = false;
// Whether the call in progress has posted a task.
std::atomic<bool> wanted = false;
thread_local bool is_worker = false;

bool HasNews() { return !queue.empty() || resting; }

void* Work(void* /*unused*/) {
  is_worker = true;
  std::unique_lock lock(mutex);
  for (;;) {
    idle++;
    // A wait with no time limit is the quicker to wake from.
    changed.wait(lock, [] { return HasNews() || !wanted; });
    changed.wait_for(lock, kIdleLife, [] { return HasNews() || wanted; });
    idle--;
    if (queue.empty() && wanted && !resting) continue;
    if (queue.empty()) break;
    std::unique_ptr<v8::Task> task =
        std::move(queue.extract(queue.begin()).mapped());
    lock.unlock();
    task->Run();
    task = nullptr;
    lock.lock();
  }
  if (--threads != 0) return nullptr;
  resting = false;
  lock.unlock();
  PageCache::Trim();
  return nullptr;
}

bool StartThread() {
  // These are for the thread that runs scripts.
  sigset_t blocked;
  sigemptyset(&blocked);
  sigaddset(&blocked, SIGALRM);
  sigaddset(&blocked, protocol::kPollSignal);
  sigaddset(&blocked, protocol::kCommandSignal);
  sigaddset(&blocked, protocol::kSampleSignal);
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

bool IsWorker() { return is_worker; }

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
    if (!is_worker) wanted = true;
    queue.emplace(priority, std::move(*task));
  }
  changed.notify_one();
  return true;
}

void EndCall() {
  // Otherwise the last thread gives back the spare pages when it ends.
  PageCache::Settle(threads == 0 ? kHugePageSize : donky_memory_limit() / 8);
  if (!wanted) return;
  {
    const std::scoped_lock lock(mutex);
    wanted = false;
  }
  changed.notify_all();
}

void Rest() {
  PageCache::Trim();
  const std::scoped_lock lock(mutex);
  resting = threads != 0;
  changed.notify_all();
}

}  // namespace donky::workers
