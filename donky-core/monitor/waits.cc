#include "donky-core/monitor/waits.h"

#include <algorithm>

namespace donky {

bool Waits::Begin(const Waiter* waiter) {
  // Nobody waits for a thread that holds nothing.
  if (waiter->held.empty()) return true;
  const Lock lock(mutex_);
  waiters_.push_back(waiter);
  // Take away those who can get a context from someone else, until none can.
  std::vector<const Waiter*> stuck = waiters_;
  const auto can_go_on = [&stuck](const Waiter* one) {
    const auto holders =
        std::ranges::count_if(stuck, [one](const Waiter* other) {
          return std::ranges::count(other->held, one->wanted) != 0;
        });
    return holders == 0 || static_cast<size_t>(holders) < *one->wanted;
  };
  for (auto it = stuck.begin();
       (it = std::ranges::find_if(stuck, can_go_on)) != stuck.end();) {
    if (*it == waiter) return true;
    stuck.erase(it);
  }
  waiters_.pop_back();
  return false;
}

void Waits::End(const Waiter* waiter) {
  const Lock lock(mutex_);
  std::erase(waiters_, waiter);
}

}  // namespace donky
