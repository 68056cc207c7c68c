#include "engine/platform.h"

#include <chrono>
#include <cmath>
#include <map>
#include <mutex>

#include "engine/workers.h"
#include "libplatform/libplatform.h"

namespace donky {

double Seconds() {
  return std::chrono::duration<double>(
             std::chrono::steady_clock::now().time_since_epoch())
      .count();
}

// Any thread may post one.
class Platform::Tasks final : public v8::TaskRunner {
 public:
  std::unique_ptr<v8::Task> TakeDue() {
    const double time = next_time_;
    if (std::isinf(time) || (time != 0 && time > Seconds())) return nullptr;
    const std::scoped_lock lock(mutex_);
    Task task = std::move(queue_.extract(queue_.begin()).mapped());
    next_time_ = queue_.empty() ? INFINITY : queue_.begin()->first;
    return task;
  }

  double NextTime() const { return next_time_; }

  bool IdleTasksEnabled() override { return false; }
  bool NonNestableTasksEnabled() const override { return true; }
  bool NonNestableDelayedTasksEnabled() const override { return true; }

 protected:
  using Task = std::unique_ptr<v8::Task>;
  using Location = const v8::SourceLocation&;

  void PostTaskImpl(Task task, Location /*from*/) override {
    Add(0, std::move(task));
  }
  void PostDelayedTaskImpl(Task task, double delay,
                           Location /*from*/) override {
    Add(Seconds() + delay, std::move(task));
  }
  void PostNonNestableTaskImpl(Task task, Location from) override {
    PostTaskImpl(std::move(task), from);
  }
  void PostNonNestableDelayedTaskImpl(Task task, double delay,
                                      Location from) override {
    PostDelayedTaskImpl(std::move(task), delay, from);
  }

 private:
  void Add(double time, Task task) {
    const std::scoped_lock lock(mutex_);
    queue_.emplace(time, std::move(task));
    next_time_ = queue_.begin()->first;
  }

  std::mutex mutex_;
  std::atomic<double> next_time_ = INFINITY;
  // By when they are due, and then in the order posted.
  std::multimap<double, Task> queue_;
};

Platform::Platform() : tasks_(std::make_shared<Tasks>()) {}

bool Platform::RunTask() {
  const std::unique_ptr<v8::Task> task = tasks_->TakeDue();
  if (task != nullptr) task->Run();
  return task != nullptr;
}

double Platform::NextTaskTime() const { return tasks_->NextTime(); }

// V8's sandbox wants the lowest 4 GB out of reach, and no arena is near them.
// `keys` and `spaces` deny them; `pages` leaves Node's executable open there.
size_t Platform::GetZeroSegmentSize() { return size_t{8} << 30; }

int Platform::NumberOfWorkerThreads() {
  return static_cast<int>(workers::Limit());
}

std::shared_ptr<v8::TaskRunner> Platform::GetForegroundTaskRunner(
    v8::Isolate* /*isolate*/, v8::TaskPriority /*priority*/) {
  return tasks_;
}

double Platform::MonotonicallyIncreasingTime() { return Seconds(); }

std::unique_ptr<v8::JobHandle> Platform::CreateJobImpl(
    v8::TaskPriority priority, std::unique_ptr<v8::JobTask> job,
    const v8::SourceLocation& /*location*/) {
  return v8::platform::NewDefaultJobHandle(this, priority, std::move(job),
                                           workers::Limit());
}

void Platform::PostTaskOnWorkerThreadImpl(v8::TaskPriority priority,
                                          std::unique_ptr<v8::Task> task,
                                          const v8::SourceLocation& location) {
  if (!workers::Post(priority, &task)) {
    tasks_->PostTask(std::move(task), location);
  }
}

void Platform::PostDelayedTaskOnWorkerThreadImpl(
    v8::TaskPriority /*priority*/, std::unique_ptr<v8::Task> task, double delay,
    const v8::SourceLocation& location) {
  tasks_->PostDelayedTask(std::move(task), delay, location);
}

}  // namespace donky
