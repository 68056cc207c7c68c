// The domain's own threads.
#include <pthread.h>

#include <algorithm>
#include <cerrno>

#include "donky-core/monitor/domain.h"
#include "donky-core/monitor/quota.h"

namespace donky {

void Domain::ResumeThreads() {
  idle_since_.reset();
  if (std::exchange(threads_paused_, false)) WakeAll(false);
}

bool Domain::MayRunThreads(Nanos* until) {
  const Nanos limit = Bounded(config_.options.idle_cpu_ns);
  const Lock lock(mutex_);
  if (const Nanos now = Now(); now >= next_idle_check_) {
    next_idle_check_ = now + std::max(limit / 4, kMillisecond);
    if (IsIdle() && awaiting_threads_ == 0) {
      const Nanos cpu = instance_->memory.backend()->CpuTime();
      idle_since_ = idle_since_.value_or(cpu);
      threads_paused_ = cpu - *idle_since_ >= limit;
    }
  }
  if (!threads_paused_) *until = std::min(*until, next_idle_check_);
  return !threads_paused_;
}

int64_t Domain::StartThread(const donky_words& words, uint64_t blocked) {
  const size_t limit =
      size_t{config_.options.max_callers} + config_.options.max_threads;
  if (limit == 1) return -EPERM;
  const Lock lock(mutex_);
  if (ended_ || resetting_) return -EAGAIN;
  std::vector<Context*>& finished = instance_->finished;
  // The rest of the limit is kept for callers.
  if (instance_->contexts.size() - finished.size() >=
      serving_ + config_.options.max_threads) {
    return -EAGAIN;
  }
  if (finished.empty()) {
    uintptr_t address = 0;
    if (instance_->contexts.size() >= limit ||
        !instance_->memory.FindFreeRange(ContextLayout::kSize, &address,
                                         nullptr)) {
      return -EAGAIN;
    }
    donky_error error;
    Context* added = AddContext(address, &error).get();
    if (added == nullptr) return -EAGAIN;
    finished.push_back(added);
  }
  Context* context = finished.back();
  if (!TaskQuota().Take(1, &context->host_thread, nullptr)) return -EAGAIN;
  context->Prepare(words, blocked);
  const int failure = StartQuietThread(
      [](void* started) -> void* {
        auto* own = static_cast<Context*>(started);
        own->domain->RunThread(own);
        return nullptr;
      },
      context);
  if (failure != 0) {
    context->host_thread = {};
    context->thread_id = 0;
    return -EAGAIN;
  }
  finished.pop_back();
  Take(context);
  return 0;
}

void Domain::RunThread(Context* context) {
  pthread_setname_np(pthread_self(), "donky-thread");
  Callbacks::MarkOwnThread();
  Own(context);
  const bool serves = context->RunThread();
  context->host_thread = {};
  if (serves) {
    const Lock lock(mutex_);
    context->serving = true;
    if (!std::exchange(instance_->growing, false)) serving_++;
  } else {
    context->ended = context->runner->End();
  }
  Release(context);
}

// The context is kept for the next thread, unless its runner has ended.
void Domain::FinishThread(Context* context) {
  context->thread_id = 0;
  shared_.finished_threads++;
  if (!context->ended) {
    instance_->finished.push_back(context);
  } else if (instance_->memory.RemoveRunner(ContextLayout(context->address),
                                            context->runner)) {
    std::erase_if(instance_->contexts, [context](const auto& each) {
      return each.get() == context;
    });
  } else if (!resetting_) {
    donky_error reason;
    FailErrno(&reason, errno, "free the memory of a thread");
    HaltLocked(reason);
  }
}

int64_t Domain::WakeWaiters(uintptr_t address, uint64_t place, uint64_t count) {
  const Lock lock(mutex_);
  shared_.last_wake = std::max<uint64_t>(shared_.last_wake, place);
  uint64_t woken = 0;
  for (const auto& context : instance_->contexts) {
    if (woken < count && context->WakeIfWaiting(address)) woken++;
  }
  return static_cast<int64_t>(woken);
}

bool Domain::SignalThread(uint64_t thread, uint64_t signals,
                          const Context* sender) {
  const Lock lock(mutex_);
  for (const auto& context : instance_->contexts) {
    if (context->thread_id != thread) continue;
    context->Signal(signals, context.get() != sender);
    return true;
  }
  return false;
}

}  // namespace donky
