// Handing a domain's contexts to the threads that call it, and keeping the one
// that a detached call runs on.
#include <algorithm>

#include "donky-core/monitor/domain.h"
#include "donky-core/monitor/waits.h"

namespace donky {
namespace {

// The first of the contexts that this thread holds.
constinit thread_local Context* held_here = nullptr;

Waits& AllWaits() {
  static auto& waits = *new Waits;
  return waits;
}

}  // namespace

std::shared_ptr<Context> Domain::AddContext(uintptr_t address,
                                            donky_error* error) {
  auto context = std::make_shared<Context>(this, &shared_, &instance_->memory,
                                           &instance_->descriptors);
  const UniqueFd file = context->bridge.Open(error);
  if (!file) return nullptr;
  context->runner =
      instance_->memory.AddRunner(ContextLayout(address), file.get(),
                                  context->bridge.backend_area(), error);
  if (context->runner == nullptr) return nullptr;
  context->address = address;
  context->runner->SetAnswerer(Context::AnswerInPlace, context.get());
  return instance_->contexts.emplace_back(std::move(context));
}

void Domain::Take(Context* context) {
  if (held_++ == 0) self_ = shared_from_this();
  if (ended_ || !context->serving) return;
  std::erase(instance_->idle, context);
  ResumeThreads();
}

Context* Domain::Own(Context* context) {
  context->holds = 1;
  context->next_held = std::exchange(held_here, context);
  return context;
}

void Domain::Hold(Context* context) {
  Take(context);
  Own(context);
}

Context* Domain::HeldHere() const {
  Context* context = held_here;
  while (context != nullptr && context->domain != this) {
    context = context->next_held;
  }
  return context;
}

void Domain::CloseSlot() {
  const Slot was = slot_.exchange(Slot::kClosed);
  if (was == Slot::kFree) instance_->idle.push_back(first_.get());
  if (was == Slot::kTaken) Take(first_.get());
}

Context* Domain::Acquire(const CallBudget& budget, donky_error* error) {
  if (MoveSlot(Slot::kFree, Slot::kTaken)) return Own(first_.get());
  Context* context = HeldHere();
  if (context == nullptr) return AcquireSlowly(budget, error);
  context->holds++;
  return context;
}

Context* Domain::AcquireSlowly(const CallBudget& budget, donky_error* error) {
  Lock lock(mutex_);
  CloseSlot();
  if (!AwaitContext(&lock, budget, error)) return nullptr;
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

bool Domain::AwaitContext(Lock* lock, const CallBudget& budget,
                          donky_error* error) {
  const auto settled = [this]() REQUIRES(mutex_) {
    return ended_ || (instance_ != nullptr && !instance_->idle.empty());
  };
  if (!settled()) {
    Waits::Waiter waiter{&serving_};
    for (const Context* held = held_here; held != nullptr;
         held = held->next_held) {
      if (held->serving) waiter.held.push_back(&held->domain->serving_);
    }
    if (!AllWaits().Begin(&waiter)) {
      return Fail(
          error, DONKY_BUSY,
          "every context of the domain is held by a thread that is waiting "
          "for this one");
    }
    const Nanos until =
        Now() + Bounded(budget.time_ns != 0 ? budget.time_ns : UINT64_MAX);
    awaiting_context_++;
    while (!settled() &&
           std::ranges::none_of(budget.cancellations, IsCancelled) &&
           lock->WaitFor(context_freed_, until - Now())) {
    }
    awaiting_context_--;
    AllWaits().End(&waiter);
  }
  if (ended_) return FailEndedEarlier(error);
  return settled() ||
         Fail(error, DONKY_BUSY, "no context of the domain came free in time");
}

bool Domain::Grow(Context* context, donky_error* error) {
  donky_message message{.kind = DONKY_MESSAGE_SPAWN};
  const bool answered = context->Transact(
      &message, {StartingTime(config_.options.timeout_ns)}, error);
  const bool spawned = answered && message.words.word[0] != 0;
  const Lock lock(mutex_);
  if (!spawned && std::exchange(instance_->growing, false)) serving_--;
  return answered;
}

void Domain::Release(Context* context) {
  if (--context->holds != 0) return;
  Context** link = &held_here;
  while (*link != context) link = &(*link)->next_held;
  *link = context->next_held;
  if (context->detached()) {
    // Its handle may be destroyed at any moment after that.
    shared_from_this()->DetachCall();
  } else {
    GiveBack(context);
  }
}

void Domain::GiveBack(Context* context) {
  const bool first = context == first_.get();
  if (first && MoveSlot(Slot::kTaken, Slot::kFree)) return;
  // It may be the last reference, so it outlives the lock.
  std::shared_ptr<Domain> self;
  const Lock lock(mutex_);
  if (--held_ == 0) {
    self = std::move(self_);
    nothing_held_.notify_all();
  }
  if (ended_) {
    if (held_ == 0) Retire();
  } else if (!context->serving) {
    FinishThread(context);
  } else if (first && config_.options.max_callers == 1 && !resetting_ &&
             awaiting_context_ + awaiting_threads_ == 0) {
    slot_ = Slot::kFree;
  } else {
    // A lone caller keeps to the first context, and so to its thread's data.
    std::vector<Context*>& idle = instance_->idle;
    idle.insert(first ? idle.end() : idle.begin(), context);
    context_freed_.notify_one();
  }
}

bool Domain::TryTakeFirst() {
  if (MoveSlot(Slot::kFree, Slot::kTaken)) return true;
  if (config_.options.max_callers != 1 || !mutex_.TryLock()) return false;
  const Lock lock(mutex_, std::adopt_lock);
  if (ended_ || resetting_ || !IsIdle()) return false;
  Take(first_.get());
  return true;
}

bool Domain::StartCall(uint32_t entry, const donky_words& words,
                       const void* data, size_t size, donky_error* error) {
  if (!TryTakeFirst()) {
    if (!alive()) return FailEndedEarlier(error);
    return Fail(error, DONKY_UNSUPPORTED, "is busy, or has several callers");
  }
  const bool started = first_->Start(entry, words, data, size, error);
  if (started) {
    DetachCall();
  } else {
    GiveBack(first_.get());
  }
  return started;
}

// HaltLocked() sets `ended_` and then looks at `detached_`, so at least one of
// the two sees the other.
void Domain::DetachCall() {
  detached_ = true;
  if (!ended_) return;
  const Lock lock(mutex_);
  AbandonCall();
}

// The caller has a reference of its own to the domain.
void Domain::AbandonCall() {
  if (!detached_.exchange(false)) return;
  abandoned_ = true;
  Ring(config_.options.doorbells.attention);
  if (--held_ != 0) return;
  self_ = nullptr;
  Retire();
}

donky_call_state Domain::PollCall() {
  if (!detached_.exchange(false)) return DONKY_CALL_NEEDS_THREAD;
  const donky_call_state state = first_->Poll();
  DetachCall();
  return state;
}

Context* Domain::AdoptCall() {
  if (!detached_.exchange(false)) {
    const Lock lock(mutex_);
    if (!std::exchange(abandoned_, false)) return nullptr;
    Take(first_.get());
  }
  return Own(first_.get());
}

}  // namespace donky
