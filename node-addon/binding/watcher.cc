#include "node-addon/binding/watcher.h"

#include <pthread.h>

#include <map>
#include <vector>

#include "donky-core/monitor/mutex.h"
#include "node-addon/binding/doorbell.h"
#include "node-addon/binding/threads.h"

namespace donky::watcher {
namespace {

[[clang::no_destroy]] Doorbell attention;
[[clang::no_destroy]] Mutex mutex;
[[clang::no_destroy]] std::map<std::pair<Time, const Watched*>,
                               std::weak_ptr<Watched>> alarms GUARDED_BY(mutex);
// When the thread will look at the alarms next, unless it is rung.
Time waking GUARDED_BY(mutex);
bool started GUARDED_BY(mutex) = false;

Time PlanSleep() {
  const Lock lock(mutex);
  return waking = alarms.empty() ? Time::max() : alarms.begin()->first.first;
}

std::vector<std::weak_ptr<Watched>> TakeAlarms(Time until) {
  std::vector<std::weak_ptr<Watched>> due;
  const Lock lock(mutex);
  waking = Time::min();
  while (!alarms.empty() && alarms.begin()->first.first <= until) {
    due.push_back(std::move(alarms.extract(alarms.begin()).mapped()));
  }
  return due;
}

void Watch() {
  pthread_setname_np(pthread_self(), "donky-watcher");
  for (;;) {
    const bool rung = attention.Wait(PlanSleep() - Clock::now());
    const Time now = Clock::now();
    for (const auto& due : TakeAlarms(rung ? NextTick(now) : now)) {
      if (const std::shared_ptr<Watched> watched = due.lock()) watched->Check();
    }
  }
}

}  // namespace

int Start() {
  const Lock lock(mutex);
  started = started || (attention.Open() && RunOnThread(Watch));
  return started ? attention.writer() : -1;
}

Time NextTick(Time now) { return now + kTick - now.time_since_epoch() % kTick; }

void MoveAlarm(const Watched* key, std::weak_ptr<Watched> watched, Time from,
               Time to) {
  const Lock lock(mutex);
  alarms.erase({from, key});
  if (to != Time::max()) alarms[{to, key}] = std::move(watched);
  if (to >= waking) return;
  waking = Time::min();
  attention.Ring();
}

}  // namespace donky::watcher
