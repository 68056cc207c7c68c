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

  // These six are called with the launch's mutex held, and the rest from any
  // thread. Start() only asks for the process, so that the template works while
  // the host does. There are no orders before AwaitStart().
  bool Start(const Launch& launch, donky_error* error);
  bool AwaitStart(donky_error* error);
  // The process has gone only after AwaitEnd().
  void Kill();
  void AwaitEnd();
  Nanos CpuTime() const;
  size_t Footprint() const;

  // Has the agent carry out the deferred orders and then `orders`, in which
  // `files` are kOrdersFile and up. It stops at the first failure, and sets
  // errno.
  bool Run(std::span<const Order> orders, std::span<const int> files = {});
  bool Interrupt(int32_t thread);

  // Calls `ask`, which asks a thread to exit, and returns true once one has. If
  // none does within `patience`, the space is killed. Without /proc it asks
  // nothing.
  bool EndThread(const std::function<void()>& ask, Nanos patience);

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
  // What it takes to ask for the process again.
  struct Request {
    TemplateCommand command;
    const char* helper_directory;
    donky_doorbells doorbells;
    UniqueFd order_file;
    int64_t sent = 0;
  };

  bool Ask(donky_error* error);
  void KillWithoutTemplate() const;
  bool Flush() REQUIRES(mutex_);
  bool RunBatch(std::span<const Order> orders, std::span<const int> files)
      REQUIRES(mutex_);

  Reservation timer_;
  Reservation descriptor_;
  Reservation mapping_;
  Reservation task_;
  std::shared_ptr<TemplateLink> link_;
  // Until AwaitStart().
  std::unique_ptr<Request> request_;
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
  // Those that have not been asked to exit, with the agent.
  size_t threads_ GUARDED_BY(mutex_) = 1;
  // An errno, once the space's pages may differ from the monitor's record.
  int lost_ GUARDED_BY(mutex_) = 0;
};

}  // namespace donky::spaces

#endif  // DONKY_BACKENDS_SPACES_PROCESS_H_
