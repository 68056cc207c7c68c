// Handing a domain's contexts to the threads that call it, and running the
// domain's own threads.
#include <pthread.h>

#include <algorithm>
#include <cerrno>
#include <chrono>

#include "donky-core/monitor/domain.h"
#include "donky-core/monitor/quota.h"
#include "donky-core/monitor/waits.h"

namespace donky {
namespace {

// The contexts that this thread holds.
thread_local std::vector<Context*> held_here;

Waits& AllWaits() {
  static auto& waits = *new Waits;
  return waits;
}

}  // namespace

Context* Domain::AddContext(uintptr_t address, donky_error* error) {
  auto context = std::make_unique<Context>(this);
  const UniqueFd file = context->bridge.Open(error);
  if (!file) return nullptr;
  context->runner =
      instance_->memory.AddRunner(ContextLayout(address), file.get(),
                                  context->bridge.backend_area(), error);
  if (context->runner == nullptr) return nullptr;
  context->runner->SetAnswerer(Context::AnswerInPlace, context.get());
  return instance_->contexts.emplace_back(std::move(context)).get();
}

void Domain::Hold(Context* context) {
  std::erase(instance_->idle, context);
  context->keeps = shared_from_this();
  context->holds = 1;
  held_++;
  held_here.push_back(context);
  EndIdleSpell();
}

void Domain::EndIdleSpell() {
  idle_since_.reset();
  if (std::exchange(threads_paused_, false)) WakeAll(false);
}

bool Domain::MayRunThreads(Nanos* until) {
  const Nanos limit = Bounded(config_.options.idle_cpu_ns);
  const std::scoped_lock lock(mutex_);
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

Context* Domain::HeldHere() const {
  const auto found = std::ranges::find(held_here, this, &Context::domain);
  return found != held_here.end() ? *found : nullptr;
}

Context* Domain::Acquire(const CallBudget& budget, donky_error* error) {
  if (Context* context = HeldHere()) {
    context->holds++;
    return context;
  }
  std::unique_lock lock(mutex_);
  const auto settled = [this] {
    return ended_ || (instance_ != nullptr && !instance_->idle.empty());
  };
  if (!settled()) {
    Waits::Waiter waiter{&serving_};
    for (const Context* context : held_here) {
      if (context->serving) waiter.held.push_back(&context->domain->serving_);
    }
    if (!AllWaits().Begin(&waiter)) {
      Fail(error, DONKY_BUSY,
           "every context of the domain is held by a thread that is waiting "
           "for this one");
      return nullptr;
    }
    const auto done = [&] {
      return settled() ||
             std::ranges::any_of(budget.cancellations, IsCancelled);
    };
    if (budget.time_ns == 0) {
      context_freed_.wait(lock, done);
    } else {
      context_freed_.wait_for(lock, std::chrono::nanoseconds(budget.time_ns),
                              done);
    }
    AllWaits().End(&waiter);
    if (!settled()) {
      Fail(error, DONKY_BUSY, "no context of the domain came free in time");
      return nullptr;
    }
  }
  if (ended_) {
    FailEndedEarlier(error);
    return nullptr;
  }
  Context* context = instance_->idle.back();
  Hold(context);
  // Only a context can start a thread, so the last idle one makes a spare.
  if (!instance_->idle.empty() || instance_->growing ||
      serving_ >= config_.options.max_callers) {
    return context;
  }
  instance_->growing = true;
  serving_++;
  lock.unlock();
  if (Grow(context, error)) return context;
  Release(context);
  return nullptr;
}

bool Domain::Grow(Context* context, donky_error* error) {
  donky_message message{.kind = DONKY_MESSAGE_SPAWN};
  const bool answered = context->Transact(
      &message, {StartingTime(config_.options.timeout_ns)}, error);
  const bool spawned = answered && message.words.word[0] != 0;
  const std::scoped_lock lock(mutex_);
  if (!spawned && std::exchange(instance_->growing, false)) serving_--;
  return answered;
}

void Domain::Release(Context* context) {
  if (--context->holds != 0) return;
  std::erase(held_here, context);
  // It may be the last reference, so it outlives the lock.
  const std::shared_ptr<Domain> self = std::move(context->keeps);
  const std::scoped_lock lock(mutex_);
  if (--held_ == 0) nothing_held_.notify_all();
  if (ended_) {
    if (held_ == 0) Retire();
  } else if (context->serving) {
    // A lone caller keeps to the first context, and so to its thread's data.
    std::vector<Context*>& idle = instance_->idle;
    const bool first = context == instance_->contexts.front().get();
    idle.insert(first ? idle.end() : idle.begin(), context);
    context_freed_.notify_one();
  } else {
    context->thread_id = 0;
    instance_->finished.push_back(context);
    finished_threads_++;
  }
}

int64_t Domain::StartThread(const donky_words& words, uint64_t blocked) {
  const size_t limit =
      size_t{config_.options.max_callers} + config_.options.max_threads;
  if (limit == 1) return -EPERM;
  const std::scoped_lock lock(mutex_);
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
    Context* added = AddContext(address, &error);
    if (added == nullptr) return -EAGAIN;
    finished.push_back(added);
  }
  Context* context = finished.back();
  if (!TaskQuota().Take(1, &context->host_thread, nullptr)) return -EAGAIN;
  context->Prepare(words, blocked);
  context->keeps = shared_from_this();

  const int failure = StartQuietThread(
      [](void* started) -> void* {
        auto* own = static_cast<Context*>(started);
        own->domain->RunThread(own);
        return nullptr;
      },
      context);
  if (failure != 0) {
    context->keeps = nullptr;
    context->host_thread = {};
    context->thread_id = 0;
    return -EAGAIN;
  }
  finished.pop_back();
  held_++;
  return 0;
}

void Domain::RunThread(Context* context) {
  pthread_setname_np(pthread_self(), "donky-thread");
  Callbacks::MarkOwnThread();
  context->holds = 1;
  held_here.push_back(context);
  const bool serves = context->RunThread();
  context->host_thread = {};
  if (serves) {
    const std::scoped_lock lock(mutex_);
    context->serving = true;
    if (!std::exchange(instance_->growing, false)) serving_++;
  }
  Release(context);
}

}  // namespace donky
