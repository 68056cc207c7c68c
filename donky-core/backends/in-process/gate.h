// The call gate's data, for C++ and for gate.S.
#ifndef DONKY_BACKENDS_IN_PROCESS_GATE_H_
#define DONKY_BACKENDS_IN_PROCESS_GATE_H_

#define GATE_MAX_THREADS 32768
#define GATE_THREAD_SHIFT 7

// In place of a PKRU value: the domain has no key, and the register is left
// alone. A real one denies key 0, so it has both low bits set.
#define GATE_NO_KEY 1

#define GATE_SELECTOR_ALLOW 0
#define GATE_SELECTOR_BLOCK 1

#define GATE_VECTORS_SSE 0
#define GATE_VECTORS_AVX 1
#define GATE_VECTORS_AVX512 2

#define THREAD_HOST_SP 0
#define THREAD_HOST_FS 8
#define THREAD_SELECTOR 16
#define THREAD_CONTEXT 24
#define THREAD_RUNNING 32
#define THREAD_TOKEN 36

#define RIGHTS_SHIFT 6
#define RIGHTS_BRIDGE 0
#define RIGHTS_PKRU 8
#define RIGHTS_HOST_PKRU 12

#define BRIDGE_TOKEN 1024

#define CONTEXT_IP 0
#define CONTEXT_SP 8
#define CONTEXT_FS 16
#define CONTEXT_BRIDGE 24
#define CONTEXT_PKRU 32
#define CONTEXT_MXCSR 36
#define CONTEXT_FCW 40
#define CONTEXT_TOKEN 48

#ifndef __ASSEMBLER__

#include "donky-core/backends/in-process/cpu-meter.h"
#include "donky-core/backends/in-process/saved-frame.h"
#include "donky-core/monitor/backend.h"

namespace donky {

// A domain's thread of control while it is not running.
struct GateContext {
  uintptr_t ip = 0;
  uintptr_t sp = 0;
  uintptr_t fs = 0;
  uintptr_t bridge = 0;
  uint32_t pkru = GATE_NO_KEY;
  // The floating-point modes start as a new program's.
  uint32_t mxcsr = 0x1f80;
  uint16_t fcw = 0x37f;
  // Its thread's index, under bits that only this context is told.
  uint64_t token = 0;
  uintptr_t entry = 0;
  // If a signal stopped it, all its registers are here instead.
  std::unique_ptr<SavedFrame> frame;
};

// A host thread that enters domains.
struct alignas(1 << GATE_THREAD_SHIFT) GateThread {
  uintptr_t host_sp;
  uintptr_t host_fs;
  // Syscall User Dispatch reads this. It also says whose code is running.
  volatile char* selector;
  GateContext* context;
  // The context's `pkru` while it runs, and otherwise 0.
  uint32_t running;
  // The index in donky_gate_threads.
  uint32_t token;
  // For the watchdog. kNever unless a domain is running.
  std::atomic<Nanos> deadline;
  // The deepest signal frame that has held a domain's registers, or null.
  char* used_stack;
  // The signal handler says why the context stopped. It cannot allocate, so it
  // takes the spare frame for the context's registers.
  Stop stop;
  SavedFrame* spare_frame;
  // Its thread pointer, for as long as it is ready to enter domains.
  std::atomic<void*> attached;
  ThreadClock clock;
};

// The rights that a thread runs with on each side. Every domain can read it.
struct alignas(1 << RIGHTS_SHIFT) GateRights {
  // 0 while the thread is in no domain.
  uintptr_t bridge;
  uint32_t pkru;
  uint32_t host_pkru;
};

// What donky_gate_enter leaves at `host_sp`.
struct GateFrame {
  uint64_t float_control;
  uint64_t r15, r14, r13, r12, rbx, rbp;
  uint64_t return_address;
};

static_assert(sizeof(GateThread) == 1 << GATE_THREAD_SHIFT);
static_assert(offsetof(GateThread, host_sp) == THREAD_HOST_SP);
static_assert(offsetof(GateThread, host_fs) == THREAD_HOST_FS);
static_assert(offsetof(GateThread, selector) == THREAD_SELECTOR);
static_assert(offsetof(GateThread, context) == THREAD_CONTEXT);
static_assert(offsetof(GateThread, running) == THREAD_RUNNING);
static_assert(offsetof(GateThread, token) == THREAD_TOKEN);
static_assert(offsetof(GateContext, ip) == CONTEXT_IP);
static_assert(offsetof(GateContext, sp) == CONTEXT_SP);
static_assert(offsetof(GateContext, fs) == CONTEXT_FS);
static_assert(offsetof(GateContext, bridge) == CONTEXT_BRIDGE);
static_assert(offsetof(GateContext, pkru) == CONTEXT_PKRU);
static_assert(offsetof(GateContext, mxcsr) == CONTEXT_MXCSR);
static_assert(offsetof(GateContext, fcw) == CONTEXT_FCW);
static_assert(offsetof(GateContext, token) == CONTEXT_TOKEN);
static_assert(offsetof(GateRights, bridge) == RIGHTS_BRIDGE);
static_assert(offsetof(GateRights, pkru) == RIGHTS_PKRU);
static_assert(offsetof(GateRights, host_pkru) == RIGHTS_HOST_PKRU);
static_assert(offsetof(donky_bridge, backend) == BRIDGE_TOKEN);

extern "C" {
extern GateThread donky_gate_threads[GATE_MAX_THREADS];
extern GateRights donky_gate_rights[GATE_MAX_THREADS];
extern uint8_t donky_gate_vectors;
// Random. To hold it shows that one could read the monitor's memory already.
extern uint64_t donky_gate_secret;

// Runs `context` until it yields, or until a signal handler aborts it. If its
// `ip` is donky_sigreturn, all its registers come from the frame at its `sp`.
void donky_gate_enter(GateThread* thread, GateContext* context);

// Not for C++ to call. A domain calls an exit; a signal handler returns to an
// abort, with the thread in RDI, the secret in R9 and the
// host's PKRU in EAX.
void donky_gate_exit_keyed();
void donky_gate_exit_plain();
void donky_gate_abort_keyed();
void donky_gate_abort_plain();

// Its first instruction reads the domain's stack, with the domain's registers.
void donky_gate_resume();

// The signal restorer, and the address just after its system call. That is the
// end of the gate, and donky_gate_enter is its start.
void donky_sigreturn();
void donky_sigreturn_end();

uintptr_t donky_read_fs();
void donky_write_fs(uintptr_t base);
// Clears `bits` in PKRU.
void donky_open_keys(uint32_t bits);
}

}  // namespace donky

#endif  // __ASSEMBLER__
#endif  // DONKY_BACKENDS_IN_PROCESS_GATE_H_
