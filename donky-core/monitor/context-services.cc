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
  shared_->syscalls.fetch_add(1, std::memory_order_relaxed);
  if (!ServeSyscall(message->entry, message->words, &reply, error))
    return false;
  if (static_cast<int64_t>(reply.word[0]) == -EPERM) shared_->denied_syscalls++;
  reply.word[5] = memory_->used();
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
    } else if (const Callbacks::Scope scope(&shared_->callbacks);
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
    case SYS_madvise:
      if (!domain->ChangeMemory(number, in, &result, error)) return false;
      break;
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
      if (!memory_->space().arena().Has(in.word[0])) return -EPERM;
      SetThreadPointer(in.word[0]);
      return 0;
    case DONKY_SYSCALL_OPEN_CODE:
      out->word[1] = memory_->backend()->code_gate();
      if (out->word[1] != 0) return 0;
      return runner->OpenCode(in.word[0] != 0) ? 0 : -ENOSYS;
    case DONKY_SYSCALL_NEW_THREAD:
      out->word[1] = shared_->finished_threads;
      return domain->StartThread(in, blocked_signals);
    case DONKY_SYSCALL_WAKE:
      return domain->WakeWaiters(in.word[0], in.word[1], in.word[2]);
    case DONKY_SYSCALL_NOTIFY:
      Ring(domain->config().options.doorbells.notify);
      return 0;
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
  const std::shared_ptr<const SyscallFilter> filter = domain->filter();
  if (filter == nullptr) return -EPERM;
  Deactivate();
  const Callbacks::Scope scope(&shared_->callbacks);
  if (!domain->alive()) return -EPERM;
  return filter->Serve(domain->id(), number, in, &bridge, descriptors_);
}

// The monitor never reads a futex. The domain compares it, and a wake that has
// come since then shows in the count.
bool Context::Wait(const donky_words& in, int64_t* result, donky_error* error) {
  const uintptr_t address = in.word[0];
  const auto until = static_cast<Nanos>(std::min<uint64_t>(in.word[2], kNever));
  futex_ = address;
  bool alive = true;
  const bool missed = shared_->last_wake > in.word[1];
  while (!missed && alive && *result == 0) {
    const uint64_t wakes = Wakes();
    if (futex_ != address) break;
    alive = Sleep(wakes, until, error);
    if (Now() >= until) *result = -ETIMEDOUT;
    if (DeliverableSignals() != 0) *result = -EINTR;
  }
  // The waker has counted it, so the wake comes before any other result.
  if (futex_.exchange(0) != address) *result = 0;
  return alive;
}

bool Context::WakeIfWaiting(uintptr_t address) {
  if (address == 0 || !futex_.compare_exchange_strong(address, 0)) return false;
  Wake(false);
  return true;
}

bool Context::Exit(uint32_t number, uint64_t status, donky_error* error) {
  // A thread may end alone, unless the monitor is waiting for its answer.
  exited_ = number == SYS_exit && !serving && depth_ == 1;
  if (exited_) return false;
  const Memory::Verdict growth = memory_->last_growth();
  if (status == DONKY_EXIT_OUT_OF_MEMORY || growth != Memory::Verdict::kDone) {
    return memory_->ExplainShortage(growth, error);
  }
  return Fail(error, DONKY_FAULT, "crashed (status %" PRIu64 ") %s", status,
              bridge.LastWords().c_str());
}

}  // namespace donky
