#include "node-addon/binding/watch.h"

#include <chrono>
#include <mutex>
#include <thread>

#include "engine/protocol.h"
#include "node-addon/binding/threads.h"

namespace donky {
namespace {

constexpr std::chrono::milliseconds kTick{5};
constexpr uint64_t kTicksPerPoll = 20;
// So that a run of short calls starts one patrol.
constexpr int kIdleTicks = 200;

struct Watches {
  std::mutex mutex;
  std::vector<Watch*> all;
  bool patrolled = false;
};

[[clang::no_destroy]] Watches watches;

}  // namespace

Watch::Watch(donky_domain* domain, const Turn& turn,
             donky_cancellation* cancellation)
    : domain_(domain), turn_(turn), cancellation_(cancellation) {
  if (!IsNeeded()) return;
  const std::scoped_lock lock(watches.mutex);
  watches.all.push_back(this);
  if (!watches.patrolled) watches.patrolled = RunOnThread(Patrol);
  if (!watches.patrolled) donky_domain_end(domain, DONKY_LIMIT, kNoThread);
}

Watch::~Watch() {
  if (!IsNeeded()) return;
  const std::scoped_lock lock(watches.mutex);
  std::erase(watches.all, this);
}

void Watch::Patrol() {
  for (int idle = 0;;) {
    std::this_thread::sleep_for(kTick);
    const std::scoped_lock lock(watches.mutex);
    for (Watch* watch : watches.all) watch->Tick();
    idle = watches.all.empty() ? idle + 1 : 0;
    if (idle == kIdleTicks) {
      watches.patrolled = false;
      return;
    }
  }
}

void Watch::Tick() {
  if (turn_.cpu_limit_ns != 0 &&
      donky_domain_stats(domain_).cpu_ns >= turn_.cpu_limit_ns) {
    donky_call_cancel(domain_, cancellation_);
  }
  if (turn_.polled && ++ticks_ % kTicksPerPoll == 0) {
    donky_domain_signal(donky_domain_id(domain_), protocol::kPollSignal,
                        nullptr);
  }
}

}  // namespace donky
