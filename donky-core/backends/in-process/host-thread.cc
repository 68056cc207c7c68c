#include "donky-core/backends/in-process/host-thread.h"

#include <asm/hwcap2.h>
#include <dlfcn.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/rseq.h>
#include <sys/syscall.h>

#include <algorithm>
#include <bitset>
#include <cerrno>
#include <csignal>

#include "donky-core/backends/in-process/host-signals.h"
#include "donky-core/backends/in-process/in-process.h"
#include "donky-core/backends/in-process/watchdog.h"

namespace donky {

GateThread donky_gate_threads[GATE_MAX_THREADS];
alignas(kPageSize) GateRights donky_gate_rights[GATE_MAX_THREADS];
uint8_t donky_gate_vectors;
uint64_t donky_gate_secret;

namespace {

// The host's handlers run on the signal stack too, so it is far larger than any
// frame that the kernel writes.
constexpr size_t kSlotSize = 512 * kKiB;
constexpr size_t kGuardSize = 64 * kKiB;
constexpr size_t kSignalStackSize = kSlotSize - kGuardSize - kPageSize;
constexpr size_t kSlotsSize = kSlotSize * GATE_MAX_THREADS;

// Written under `mutex` before any handler is installed.
char* slots = nullptr;
int public_key = -1;

constinit Mutex mutex;
std::bitset<GATE_MAX_THREADS> slot_taken GUARDED_BY(mutex);

// A thread has one dispatch selector and one signal stack, so a second copy of
// the monitor would switch off the first one's protection. The copy that maps
// this page has the process.
bool ClaimProcess() {
  constexpr uintptr_t kMarker = 0xff'0000'0000;
  return syscall(SYS_mmap, kMarker, kPageSize, PROT_NONE,
                 MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED_NOREPLACE, -1,
                 0) != -1;
}

donky_error Probe() {
  donky_error error{};
  if ((getauxval(AT_HWCAP2) & HWCAP2_FSGSBASE) == 0) {
    Fail(&error, DONKY_UNSUPPORTED,
         "the CPU or the kernel lacks FSGSBASE (Linux 5.9)");
  } else if (!ClaimProcess()) {
    Fail(&error, DONKY_UNSUPPORTED,
         "another copy of Donky runs domains in this process");
  } else if (prctl(PR_SET_SYSCALL_USER_DISPATCH, PR_SYS_DISPATCH_OFF, 0, 0,
                   0) != 0) {
    Fail(&error, DONKY_UNSUPPORTED,
         "the kernel lacks Syscall User Dispatch (Linux 5.11)");
  } else if (getauxval(AT_MINSIGSTKSZ) > kSignalStackSize / 8) {
    Fail(&error, DONKY_UNSUPPORTED, "this CPU's signal frames are too large");
  }
  return error;
}

bool SetUpProcess(donky_error* error) REQUIRES(mutex) {
  if (slots != nullptr) return true;
  if (!StartWatchdog(error)) return false;
  void* area = mmap(nullptr, kSlotsSize, PROT_NONE,
                    MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  if (area == MAP_FAILED) {
    return FailErrno(error, errno, "reserve signal stacks");
  }
  if (public_key < 0) public_key = pkey_alloc(0, 0);
  if (pkey_mprotect(donky_gate_rights, sizeof donky_gate_rights,
                    PROT_READ | PROT_WRITE, public_key) != 0) {
    munmap(area, kSlotsSize);
    return FailErrno(error, ENOMEM, "prepare the call gate");
  }
  slots = static_cast<char*>(area);
  FillRandom(&donky_gate_secret, sizeof donky_gate_secret);
  donky_gate_vectors = __builtin_cpu_supports("avx512vl") ? GATE_VECTORS_AVX512
                       : __builtin_cpu_supports("avx")    ? GATE_VECTORS_AVX
                                                          : GATE_VECTORS_SSE;
  WrapHostSignals();
  return true;
}

// The kernel updates glibc's rseq area, in the host's TLS, with the rights of
// whoever is running, and kills the process if it cannot. glibc does without.
bool UnregisterRseq() {
  const auto* size =
      static_cast<const unsigned*>(dlsym(RTLD_DEFAULT, "__rseq_size"));
  const auto* offset =
      static_cast<const ptrdiff_t*>(dlsym(RTLD_DEFAULT, "__rseq_offset"));
  if (size == nullptr || offset == nullptr || *size == 0) return true;
  auto* area = reinterpret_cast<rseq*>(
      static_cast<char*>(__builtin_thread_pointer()) + *offset);
  if (static_cast<int32_t>(area->cpu_id) < 0) return true;
  constexpr unsigned kOriginalSize = 32;
  return syscall(SYS_rseq, area, std::max(*size, kOriginalSize),
                 RSEQ_FLAG_UNREGISTER, RSEQ_SIG) == 0;
}

class Registration : Immovable {
 public:
  Registration() = default;
  ~Registration() { Release(); }

  GateThread* Get(donky_error* error) {
    if (thread_ == nullptr && TakeSlot(error) && !Attach()) {
      FailErrno(error, errno, "prepare this thread for domains");
      Release();
    }
    return thread_;
  }

 private:
  char* signal_stack() const {
    return slots + thread_->token * kSlotSize + kGuardSize;
  }

  [[gnu::cold]] bool TakeSlot(donky_error* error) {
    const Lock lock(mutex);
    if (!SetUpProcess(error)) return false;
    for (uint32_t token = 0; token < GATE_MAX_THREADS; ++token) {
      if (slot_taken[token]) continue;
      slot_taken[token] = true;
      thread_ = &donky_gate_threads[token];
      thread_->token = token;
      return true;
    }
    return Fail(error, DONKY_LIMIT, "more than %d threads are using domains",
                GATE_MAX_THREADS);
  }

  [[gnu::cold]] bool Attach() {
    constexpr int kReadWrite = PROT_READ | PROT_WRITE;
    char* selector = signal_stack() + kSignalStackSize;
    if (mprotect(signal_stack(), kSignalStackSize, kReadWrite) != 0 ||
        pkey_mprotect(selector, kPageSize, kReadWrite, public_key) != 0) {
      return false;
    }
    if (public_key >= 0) {
      donky_open_keys(KeyBits(public_key));
      if (!UnregisterRseq()) return false;
    }
    thread_->host_fs = donky_read_fs();
    thread_->attached = __builtin_thread_pointer();
    thread_->selector = selector;
    thread_->deadline = kNever;
    thread_->clock = ThreadClock::OfThisThread();
    Watch(&thread_->deadline);
    UnblockMonitorSignals();
    const stack_t stack{.ss_sp = signal_stack(), .ss_size = kSignalStackSize};
    return sigaltstack(&stack, nullptr) == 0 &&
           prctl(PR_SET_SYSCALL_USER_DISPATCH, PR_SYS_DISPATCH_ON,
                 &donky_sigreturn_end, 1, selector) == 0;
  }

  void Release() {
    if (thread_ == nullptr) return;
    thread_->attached = nullptr;
    Unwatch(&thread_->deadline);
    delete std::exchange(thread_->spare_frame, nullptr);
    prctl(PR_SET_SYSCALL_USER_DISPATCH, PR_SYS_DISPATCH_OFF, 0, 0, 0);
    // This fails if a signal handler called exit(), and is still on the stack.
    const stack_t none{.ss_flags = SS_DISABLE};
    if (sigaltstack(&none, nullptr) == 0) {
      madvise(signal_stack(), kSignalStackSize, MADV_DONTNEED);
      const Lock lock(mutex);
      slot_taken[thread_->token] = false;
    }
    thread_ = nullptr;
  }

  GateThread* thread_ = nullptr;
};

}  // namespace

bool CheckPages(const char* /*helper_directory*/, donky_error* error) {
  static const donky_error result = Probe();
  if (result.code != DONKY_OK) *error = result;
  return result.code == DONKY_OK;
}

GateThread* CurrentThread(donky_error* error) {
  static thread_local Registration registration;
  return registration.Get(error);
}

__attribute__((no_stack_protector)) GateThread* ThreadOfSignalStack(
    uintptr_t sp) {
  const uintptr_t offset = sp - reinterpret_cast<uintptr_t>(slots);
  return slots != nullptr && offset < kSlotsSize
             ? &donky_gate_threads[offset / kSlotSize]
             : nullptr;
}

__attribute__((no_stack_protector)) int PublicKey() { return public_key; }

}  // namespace donky
