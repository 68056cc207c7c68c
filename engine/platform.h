// V8's view of a domain: its threads, and its allocator.
#ifndef DONKY_ENGINE_PLATFORM_H_
#define DONKY_ENGINE_PLATFORM_H_

#include <memory>

#include "allocators/heap-pages.h"
#include "v8-platform.h"

namespace donky {

// By the monotonic clock.
double Seconds();

class Platform final : public v8::Platform {
 public:
  Platform();

  // Runs one task that is due, if there is one. No script may be on the stack.
  bool RunTask();

  // When the next task is due, in Seconds(), or infinity.
  double NextTaskTime() const;

  v8::PageAllocator* GetPageAllocator() override { return pages_; }
  size_t GetZeroSegmentSize() override;
  int NumberOfWorkerThreads() override;
  using v8::Platform::GetForegroundTaskRunner;
  std::shared_ptr<v8::TaskRunner> GetForegroundTaskRunner(
      v8::Isolate* isolate, v8::TaskPriority priority) override;
  double MonotonicallyIncreasingTime() override;
  double CurrentClockTimeMillis() override { return SystemClockTimeMillis(); }
  v8::TracingController* GetTracingController() override { return &tracing_; }

 protected:
  std::unique_ptr<v8::JobHandle> CreateJobImpl(
      v8::TaskPriority priority, std::unique_ptr<v8::JobTask> job,
      const v8::SourceLocation& location) override;
  void PostTaskOnWorkerThreadImpl(v8::TaskPriority priority,
                                  std::unique_ptr<v8::Task> task,
                                  const v8::SourceLocation& location) override;
  void PostDelayedTaskOnWorkerThreadImpl(
      v8::TaskPriority priority, std::unique_ptr<v8::Task> task, double delay,
      const v8::SourceLocation& location) override;

 private:
  class Tasks;

  v8::PageAllocator* pages_ = NewPageAllocator();
  v8::TracingController tracing_;
  std::shared_ptr<Tasks> tasks_;
};

}  // namespace donky

#endif  // DONKY_ENGINE_PLATFORM_H_
