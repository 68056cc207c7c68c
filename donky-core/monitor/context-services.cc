// What a domain may ask for. Every word here is hostile.
#include <sys/syscall.h>

#include <algorithm>
#include <cerrno>
#include <cinttypes>

#include "donky-core/monitor/domain.h"
#include "donky-core/monitor/registry.h"

namespace donky {
namespace {

// Apart, so that the other answers need no frame on the stack.
[[gnu::noinline]] Answer ReadClocks() {
  const Nanos realtime = TimeOn(CLOCK_REALTIME);
  return {static_cast<uint64_t>(Now()), static_cast<uint64_t>(realtime)};
}

}  // namespace

bool Context::Serve(donky_message* message, donky_error* error) {
  if (message->kind == DONKY_MESSAGE_CALL) return ServeCall(message, error);
  if (message->kind == DONKY_MESSAGE_REQUEST) {
    Deactivate();
    donky_error refusal{};
    const bool done =
        Registry::Get().Submit(domain, static_cast<ApiFunction>(message->entry),
                               Left().time_ns, &message->words, &refusal);
    message->entry = done ? DONKY_OK : refusal.code;
    return true;
  }
  if (message->kind != DONKY_MESSAGE_SYSCALL) {
    return Fail(error, DONKY_FAULT, "sent a message that was not expected");
  }
  donky_words reply{};
  domain->syscalls_.fetch_add(1, std::memory_order_relaxed);
  if (!ServeSyscall(message->entry, message->words, &reply, error))
    return false;
  if (static_cast<int64_t>(reply.word[0]) == -EPERM) domain->denied_syscalls_++;
  reply.word[5] = domain->account_->used();
  message->words = reply;
  return true;
}

// The peer is 0 for a call to the host that must not fail.
bool Context::ServeCall(donky_message* message, donky_error* error) {
  const donky_host& host = call_->options.host.call != nullptr
                               ? call_->options.host
                               : domain->config().options.host;
  if (message->peer == 0 && host.call == nullptr) {
    return Fail(error, DONKY_FAULT, "sent a message that was not expected");
  }
  Deactivate();
  donky_error refusal{};
  callable_ = true;
  if (message->peer <= DONKY_HOST) {
    if (host.call == nullptr) {
      refusal.code = DONKY_DENIED;
    } else if (const Callbacks::Scope scope(&domain->callbacks_);
               domain->alive()) {
      host.call(host.user, reinterpret_cast<donky_context*>(this),
                message->entry, &message->words);
    }
  } else if (OverdueCall() != nullptr) {
    refusal.code = DONKY_TIMEOUT;
  } else {
    Registry::Get().Dcall(domain->id(), message->peer, message->entry, Left(),
                          &message->words, &refusal);
  }
  callable_ = false;
  message->entry = refusal.code;
  return true;
}

bool Context::ServeSyscall(uint32_t number, const donky_words& in,
                           donky_words* out, donky_error* error) {
  int64_t result = 0;
  switch (number) {
    case SYS_exit:
    case SYS_exit_group:
      return Exit(number, in.word[0], error);
    case SYS_mmap:
    case SYS_munmap:
    case SYS_mprotect:
    case SYS_madvise: {
      const std::scoped_lock lock(domain->mutex_);
      if (!CheckAlive(error)) return false;
      if (!domain->instance_->memory.Serve(number, in, &result)) {
        // Its other threads must not run either.
        FailErrno(error, errno, "change the domain's memory");
        domain->HaltLocked(*error);
        return false;
      }
      break;
    }
    case DONKY_SYSCALL_WAIT:
      if (!Wait(in, &result, error)) return false;
      break;
    default:
      result = ServeAtOnce(number, in, out);
  }
  out->word[0] = static_cast<uint64_t>(result);
  return true;
}

Answer Context::AnswerInPlace(void* context, uint64_t number, uint64_t a,
                              uint64_t b) {
  if (number == SYS_clock_gettime) return ReadClocks();
  if (number != DONKY_SYSCALL_MASK) return {};
  auto* self = static_cast<Context*>(context);
  return {self->MaskSignals(a, b), self->DeliverableSignals()};
}

// The calls that cannot end the domain.
int64_t Context::ServeAtOnce(uint32_t number, const donky_words& in,
                             donky_words* out) {
  switch (number) {
    case SYS_clock_gettime: {
      const auto [monotonic, realtime] = ReadClocks();
      *out = {{0, monotonic, realtime}};
      return 0;
    }
    case SYS_getrandom:
      FillRandom(&out->word[1], 4 * sizeof out->word[1]);
      return 0;
    case DONKY_SYSCALL_SET_THREAD_POINTER:
      if (!domain->arena_->range().Has(in.word[0])) return -EPERM;
      runner->SetThreadPointer(in.word[0]);
      return 0;
    case DONKY_SYSCALL_OPEN_CODE:
      out->word[1] = domain->instance_->memory.backend()->code_gate();
      if (out->word[1] != 0) return 0;
      return runner->OpenCode(in.word[0] != 0) ? 0 : -ENOSYS;
    case DONKY_SYSCALL_NEW_THREAD:
      out->word[1] = domain->finished_threads_;
      return domain->StartThread(in, blocked_signals);
    case DONKY_SYSCALL_WAKE:
      return WakeWaiters(in);
    case DONKY_SYSCALL_CATCH:
    case DONKY_SYSCALL_MASK:
    case DONKY_SYSCALL_RAISE:
      return ServeSignalCall(number, in, out);
    // libc asks for these, and does without.
    case SYS_brk:
    case SYS_mremap:
    case SYS_rseq:
    case SYS_set_robust_list:
      return -EPERM;
    default:
      break;
  }
  const std::shared_ptr<const Filter> filter = domain->filter();
  if (filter != nullptr) Deactivate();
  const Callbacks::Scope scope(&domain->callbacks_);
  if (!domain->alive()) return -EPERM;
  return domain->instance_->files.Serve(filter.get(), domain->id(), number, in,
                                        &bridge);
}

// The monitor never reads a futex. The domain compares it, and a wake that has
// come since then shows in the count.
bool Context::Wait(const donky_words& in, int64_t* result, donky_error* error) {
  const uintptr_t address = in.word[0];
  const auto until = static_cast<Nanos>(std::min<uint64_t>(in.word[2], kNever));
  std::unique_lock lock(domain->mutex_);
  if (domain->instance_->last_wake > in.word[1]) return true;
  futex_ = address;
  bool alive = true;
  while (alive && *result == 0) {
    const uint64_t wakes = wakes_;
    lock.unlock();
    alive = Sleep(wakes, until, error);
    lock.lock();
    if (futex_ != address) break;
    if (Now() >= until) *result = -ETIMEDOUT;
    if (DeliverableSignals() != 0) *result = -EINTR;
  }
  futex_ = 0;
  return alive;
}

int64_t Context::WakeWaiters(const donky_words& in) {
  const std::scoped_lock lock(domain->mutex_);
  Domain::Instance& instance = *domain->instance_;
  instance.last_wake = std::max(instance.last_wake, in.word[1]);
  uint64_t count = 0;
  for (const auto& other : instance.contexts) {
    if (count == in.word[2]) break;
    if (other->futex_ == 0 || other->futex_ != in.word[0]) continue;
    other->futex_ = 0;
    other->Wake(false);
    count++;
  }
  return static_cast<int64_t>(count);
}

bool Context::Exit(uint32_t number, uint64_t status, donky_error* error) {
  // A thread may end alone, unless the monitor is waiting for its answer.
  exited_ = number == SYS_exit && !serving && depth_ == 1;
  if (exited_) return false;
  const Memory& memory = domain->instance_->memory;
  if (status == DONKY_EXIT_OUT_OF_MEMORY ||
      memory.last_growth() != Memory::Verdict::kDone) {
    return memory.ExplainShortage(memory.last_growth(), error);
  }
  return Fail(error, DONKY_FAULT, "crashed (status %" PRIu64 ") %s", status,
              bridge.LastWords().c_str());
}

}  // namespace donky
