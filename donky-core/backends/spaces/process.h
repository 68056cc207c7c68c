// The host's hold on the process of a space, and its orders to the agent there.
#ifndef DONKY_BACKENDS_SPACES_PROCESS_H_
#define DONKY_BACKENDS_SPACES_PROCESS_H_

#include <vector>

#include "donky-core/backends/spaces/runaway-watch.h"
#include "donky-core/backends/spaces/template-link.h"
#include "donky-core/monitor/account.h"
#include "donky-core/monitor/backend.h"

namespace donky::spaces {

class Process : Immovable {
 public:
  Process() = default;
  ~Process();

  // These three are called with the launch's mutex held, and the rest from any
  // thread. Kill() returns when the process has gone.
  bool Start(const Launch& launch, donky_error* error);
  void Kill();
  Nanos CpuTime() const;

  // Has the agent carry out the deferred orders and then `orders`, in which
  // `fd` is kOrdersFile. It stops at the first failure, and sets errno.
  bool Run(std::span<const Order> orders, int fd = -1);
  bool Interrupt(int32_t thread);

  // Leaves an order for the next Run(), so that a run of them wakes the agent
  // once.
  bool Defer(const Order& order);
  bool has_deferred_orders() const { return has_deferred_; }

  bool killed() const { return killed_; }
  bool HasDied() const { return killed_ || HasHungUp(socket_.get()); }
  // Why it has died, or why an order has failed.
  Stop::Why fate() const { return fate_; }

  pid_t pid() const { return pid_; }
  clockid_t cpu_clock() const { return cpu_clock_; }
  RunawayWatch* watch() { return &watch_; }
  const TemplateLink& link() const { return *link_; }
  uint64_t spin_cycles() const { return spin_cycles_; }

 private:
  int64_t Fork(const Launch& launch, int order_file, donky_error* error);
  void KillWithoutTemplate() const;
  bool Flush() REQUIRES(mutex_);
  bool RunBatch(std::span<const Order> orders, int fd) REQUIRES(mutex_);

  Reservation memory_;
  Reservation descriptor_;
  Reservation mapping_;
  Reservation task_;
  std::shared_ptr<TemplateLink> link_;
  UniqueFd socket_;
  Order* order_page_ = nullptr;
  uint64_t spin_cycles_ = 0;
  pid_t pid_ = 0;
  clockid_t cpu_clock_ = 0;
  mutable Nanos cpu_time_ = 0;
  std::atomic<bool> killed_ = false;
  std::atomic<Stop::Why> fate_ = Stop::Why::kVanished;
  RunawayWatch watch_;

  Mutex mutex_;
  std::vector<Order> deferred_ GUARDED_BY(mutex_);
  // Set until the deferred orders have been carried out.
  std::atomic<bool> has_deferred_ = false;
  // An errno, once the space's pages may differ from the monitor's record.
  int lost_ GUARDED_BY(mutex_) = 0;
};

}  // namespace donky::spaces

#endif  // DONKY_BACKENDS_SPACES_PROCESS_H_
