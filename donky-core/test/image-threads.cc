// The test image's threads, through plain libc.
#include <pthread.h>
#include <sched.h>
#include <unistd.h>

#include <cerrno>
#include <cstdlib>
#include <ctime>

#include "donky-core/test/image.h"

namespace donky::test {
namespace {

pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
pthread_cond_t changed = PTHREAD_COND_INITIALIZER;
volatile uint64_t total = 0;
uint64_t turns = 0;
uint64_t arrivals = 0;
thread_local volatile uint64_t own_id = 0;

struct Job {
  pthread_t thread;
  uint32_t entry;
  donky_words words;
};

void Start(uint64_t* word) {
  auto* job = new Job{.entry = static_cast<uint32_t>(word[0]),
                      .words = {{word[1], word[2], word[3], word[4], word[5]}}};
  const auto run = [](void* started) -> void* {
    auto* own = static_cast<Job*>(started);
    Serve(own->entry, &own->words);
    return own;
  };
  word[0] =
      static_cast<uint64_t>(pthread_create(&job->thread, nullptr, run, job));
  word[1] = reinterpret_cast<uint64_t>(job);
  if (word[0] != 0) delete job;
}

void Join(donky_words* words) {
  // NOLINTNEXTLINE(performance-no-int-to-ptr)
  auto* job = reinterpret_cast<Job*>(words->word[0]);
  void* returned = nullptr;
  if (pthread_join(job->thread, &returned) != 0 || returned != job) abort();
  *words = job->words;
  delete job;
}

uint64_t Count(uint64_t times) {
  for (uint64_t i = 0; i < times; ++i) {
    pthread_mutex_lock(&mutex);
    const uint64_t before = total;
    // Without the mutex, another thread's counts would be lost here.
    if (i % 16 == 0) sched_yield();
    total = before + 1;
    pthread_mutex_unlock(&mutex);
  }
  return total;
}

uint64_t TakeTurns(uint64_t side, uint64_t count) {
  pthread_mutex_lock(&mutex);
  for (uint64_t i = 0; i < count; ++i) {
    while (turns % 2 != side) pthread_cond_wait(&changed, &mutex);
    turns++;
    pthread_cond_signal(&changed);
  }
  const uint64_t taken = turns;
  pthread_mutex_unlock(&mutex);
  return taken;
}

void Meet(uint64_t* word) {
  own_id = static_cast<uint64_t>(gettid());
  pthread_mutex_lock(&mutex);
  const uint64_t full = (arrivals++ / word[0] + 1) * word[0];
  pthread_cond_broadcast(&changed);
  while (arrivals < full) pthread_cond_wait(&changed, &mutex);
  pthread_mutex_unlock(&mutex);
  word[0] = own_id;
  word[1] = reinterpret_cast<uint64_t>(&own_id);
}

timespec After(timespec start, uint64_t milliseconds) {
  const long nanos =
      start.tv_nsec + static_cast<long>(milliseconds) * 1'000'000;
  return {start.tv_sec + nanos / 1'000'000'000, nanos % 1'000'000'000};
}

int WaitFor(uint64_t milliseconds) {
  timespec now{};
  clock_gettime(CLOCK_REALTIME, &now);
  const timespec end = After(now, milliseconds);
  pthread_mutex_lock(&mutex);
  const int result = pthread_cond_timedwait(&changed, &mutex, &end);
  pthread_mutex_unlock(&mutex);
  return result;
}

int Sleep(uint64_t milliseconds) {
  const timespec length = After({}, milliseconds);
  return nanosleep(&length, nullptr) == 0 ? 0 : errno;
}

}  // namespace

void ServeThreads(uint32_t entry, donky_words* words) {
  uint64_t* word = words->word;
  if (entry == kStartThread) Start(word);
  if (entry == kJoinThread) Join(words);
  if (entry == kCount) word[0] = Count(word[0]);
  if (entry == kTakeTurns) word[0] = TakeTurns(word[0], word[1]);
  if (entry == kMeet) Meet(word);
  if (entry == kWaitFor) word[0] = static_cast<uint64_t>(WaitFor(word[0]));
  if (entry == kSleep) word[0] = static_cast<uint64_t>(Sleep(word[0]));
}

}  // namespace donky::test
