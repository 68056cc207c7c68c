#include "node-addon/binding/spares.h"

#include <algorithm>

#include "node-addon/binding/threads.h"

namespace donky {
namespace {

using namespace std::chrono_literals;

// A burst begins after this many starts, each within kQuick of the last.
constexpr int kRun = 8;
constexpr auto kQuick = 20ms;
// It ends when a spare has waited this long.
constexpr std::chrono::nanoseconds kSpareLife = 50ms;
constexpr int kSpares = 2;

}  // namespace

struct Spares::Burst {
  // One thread for each spare.
  void Work(const Make& make) {
    for (bool going = true; going;) {
      donky_error unheard{};
      // If it is not taken, this destroys it after the lock has gone.
      std::shared_ptr<Channel> spare = make(&unheard);
      Lock lock(mutex);
      const bool started = spare != nullptr;
      if (started) {
        ready.push_back(&spare);
        made.notify_one();
      }
      while (spare != nullptr && !over &&
             lock.WaitFor(taken, kSpareLife.count())) {
      }
      going = started && spare == nullptr && !over;
      std::erase(ready, &spare);
      if (!going) Finish();
    }
  }

  // Null once the burst is over.
  std::shared_ptr<Channel> Take() {
    Lock lock(mutex);
    while (!over && ready.empty()) lock.Wait(made);
    if (over) return nullptr;
    std::shared_ptr<Channel> spare = std::move(*ready.front());
    ready.pop_front();
    lock.unlock();
    taken.notify_all();
    return spare;
  }

  void Finish() REQUIRES(mutex) {
    over = true;
    made.notify_all();
    taken.notify_all();
  }

  const std::string kind;
  Mutex mutex;
  std::condition_variable made;
  std::condition_variable taken;
  std::deque<std::shared_ptr<Channel>*> ready GUARDED_BY(mutex);
  int threads GUARDED_BY(mutex) = 0;
  bool over GUARDED_BY(mutex) = false;
};

std::shared_ptr<Channel> Spares::Take(const std::string& kind, const Make& make,
                                      donky_error* error) {
  if (burst_ != nullptr && burst_->kind == kind) {
    if (std::shared_ptr<Channel> spare = burst_->Take()) return spare;
    End();
  }
  const bool quick = kind == last_kind_ && Clock::now() - last_start_ < kQuick;
  run_ = quick ? run_ + 1 : 0;
  std::shared_ptr<Channel> channel = make(error);
  last_kind_ = kind;
  last_start_ = Clock::now();
  if (channel == nullptr || run_ < kRun) return channel;

  End();
  burst_ = std::make_shared<Burst>(kind);
  const Lock lock(burst_->mutex);
  const auto work = [burst = burst_, make] {
    burst->Work(make);
    const Lock last(burst->mutex);
    burst->threads--;
    burst->made.notify_all();
  };
  while (burst_->threads < kSpares && RunOnThread(work)) burst_->threads++;
  burst_->over = burst_->threads == 0;
  return channel;
}

bool Spares::End() {
  const std::shared_ptr<Burst> burst = std::exchange(burst_, nullptr);
  if (burst == nullptr) return false;
  run_ = 0;
  Lock lock(burst->mutex);
  burst->Finish();
  while (burst->threads != 0) lock.Wait(burst->made);
  return true;
}

}  // namespace donky
