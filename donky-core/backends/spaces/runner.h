// The host's half of a context that is a thread of a space.
#ifndef DONKY_BACKENDS_SPACES_RUNNER_H_
#define DONKY_BACKENDS_SPACES_RUNNER_H_

#include <memory>

#include "donky-core/backends/spaces/process.h"

namespace donky::spaces {

class ThreadRunner final : public Runner {
 public:
  // The thread has been started, and `task` is its share of TaskQuota().
  ThreadRunner(Process* process, Control* control, Reservation task)
      : process_(process),
        control_(control),
        task_(std::move(task)),
        thread_(control->thread),
        spinner_(std::make_shared<Spinner>(control)) {}
  ~ThreadRunner() override;

  bool Activate(Nanos* waited, donky_error* error) override;
  void Deactivate() override;
  Stop Resume(Nanos deadline) override;
  void Interrupt() override;
  bool CanStart() const override {
    return !process_->killed() && !process_->has_deferred_orders();
  }
  void Start() override;
  bool started() const override { return started_; }
  std::optional<Stop> Peek() const override;
  // Only a new thread is sure to have no state, so this ends the present one.
  // The space then starts another, and calls TakeNewThread().
  bool Restart() override;
  void TakeNewThread();
  bool End() override;
  void PushFrame() override { pushes_++; }
  void PopFrame() override;
  void SetThreadPointer(uintptr_t address) override {
    thread_pointer_ = address;
  }

 private:
  // What a host thread remembers of the context that it ran last, which may
  // still be spinning. `control` is null once the context has gone.
  struct Spinner {
    std::atomic<Control*> control;
    // How many threads are using `control`.
    std::atomic<int> users = 0;
  };

  bool EndThread(Nanos patience);
  void PassTurnToDomain(uint32_t add);
  // Returns kYield if the turn came, whatever the context then reports.
  Stop::Why SleepForTurn(Nanos deadline);
  Stop ReadReport() const;

  Process* const process_;
  Control* const control_;
  const Reservation task_;
  int32_t thread_;
  const std::shared_ptr<Spinner> spinner_;
  std::atomic<bool> interrupted_ = false;
  bool started_ = false;
  bool is_new_ = true;
  // What the context has yet to hear of.
  uint32_t pops_ = 0;
  uint32_t pushes_ = 0;
  uintptr_t thread_pointer_ = 0;
};

}  // namespace donky::spaces

#endif  // DONKY_BACKENDS_SPACES_RUNNER_H_
