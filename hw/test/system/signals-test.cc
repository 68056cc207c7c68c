// The host's own signals, faults and children, beside domains.
#include <sys/time.h>
#include <sys/wait.h>
#include <unwind.h>

#include <algorithm>
#include <csignal>

#include "hw/test/system/snippets.h"

namespace donky::test {
namespace {

using Handler = void (*)(int, siginfo_t*, void*);

void Install(int signal, Handler handler, int flags = 0) {
  struct sigaction action{};
  action.sa_sigaction = handler;
  action.sa_flags = SA_SIGINFO | flags;
  sigaddset(&action.sa_mask, SIGURG);
  sigaction(signal, &action, nullptr);
}

uint64_t GlobalPointer() {
  uint64_t gp = 0;
  asm volatile("mv %0, gp" : "=r"(gp));
  return gp;
}

// What Inspect() found.
struct Findings {
  uint64_t gp, pc, sp, fcsr;
  bool walked_into_domain, masked, nested;
};
thread_local Findings found;
// The Spin of the code that Inspect() is to stop, or null.
const Shared* spinning = nullptr;
// Whether it overwrites the registers that it is shown.
bool scribbles = false;

bool IsSnippet(uint64_t pc) {
  return Range{AddressOf(snippets_begin), AddressOf(snippets_end)}.Has(pc);
}

void Inspect(int signal, siginfo_t* /*info*/, void* frame) {
  if (spinning != nullptr && ((*spinning)[1] == 0 || (*spinning)[0] != 0))
    return;
  auto& registers = static_cast<ucontext_t*>(frame)->uc_mcontext.__gregs;
  found = {GlobalPointer(), registers[REG_PC], registers[REG_SP]};
  asm volatile("frrm %0" : "=r"(found.fcsr));
  sigset_t mask;
  sigprocmask(SIG_BLOCK, nullptr, &mask);
  found.masked = sigismember(&mask, signal) == 1 &&
                 sigismember(&mask, SIGURG) == 1 &&
                 sigismember(&mask, SIGHUP) == 0;
  _Unwind_Backtrace(
      [](_Unwind_Context* context, void* /*unused*/) {
        found.walked_into_domain |= IsSnippet(_Unwind_GetIP(context));
        return _URC_NO_REASON;
      },
      nullptr);
  raise(SIGUSR2);
  if (scribbles) std::ranges::fill(registers, 0);
  if (spinning != nullptr) (*spinning)[0] = 1;
}

volatile int host_breakpoints = 0;

// These are there before the monitor's first use.
[[gnu::constructor]] void InstallEarly() {
  Install(SIGPROF, Inspect);
  Install(SIGVTALRM, Inspect, SA_ONSTACK);
  Install(SIGUSR2, [](int, siginfo_t*, void*) { found.nested = true; });
  Install(SIGTRAP, [](int, siginfo_t*, void* frame) {
    host_breakpoints = host_breakpoints + 1;
    static_cast<ucontext_t*>(frame)->uc_mcontext.__gregs[REG_PC] += 4;
  });
}

void ExpectHostsView() {
  EXPECT_EQ(found.gp, GlobalPointer());
  EXPECT_EQ(found.fcsr, 0U);
  EXPECT_FALSE(IsSnippet(found.pc));
  EXPECT_LT(AddressOf(__builtin_frame_address(0)) - found.sp + kPageSize,
            64 * kKiB);
  EXPECT_FALSE(found.walked_into_domain);
  EXPECT_TRUE(found.masked);
  EXPECT_TRUE(found.nested);
}

// Sends `signal` to the process again and again, while it lives.
class Ticker : Immovable {
 public:
  explicit Ticker(int signal) {
    sigevent event{.sigev_signo = signal, .sigev_notify = SIGEV_SIGNAL};
    const itimerspec often{{0, 2 * kMillisecond}, {0, 2 * kMillisecond}};
    EXPECT_EQ(timer_create(CLOCK_MONOTONIC, &event, &timer_), 0);
    EXPECT_EQ(timer_settime(timer_, 0, &often, nullptr), 0);
  }
  ~Ticker() { timer_delete(timer_); }

 private:
  timer_t timer_{};
};

// The domain points sp, gp and tp at the host's data, and has a rounding mode
// that makes arithmetic illegal. The control is the host, with that sp.
TEST(Riscv, AHostsHandlerNeitherUsesNorSeesNorChangesADomainsRegisters) {
  // With a Spin, sp, and gp and tp or else 0. Returns what has changed in them.
  const uint64_t spin = SNIPPET(
      "mv t0, sp; mv t1, gp; mv t2, tp; frrm t3; mv sp, a1\n"
      "beqz a2, 1f; mv gp, a2; mv tp, a2; fsrmi 7\n"
      "1: sd a0, 8(a0); ld t4, 0(a0); beqz t4, 1b\n"
      "xor a0, sp, a1; xor t4, gp, a2; or a0, a0, t4; xor t4, tp, a2\n"
      "or a0, a0, t4; fsrm t4, t3; xori t4, t4, 7; or a0, a0, t4\n"
      "mv sp, t0; mv gp, t1; mv tp, t2");
  std::vector<uint64_t> data(4096);
  const uint64_t inside = AddressOf(&data[3584]);
  const auto untouched = [&] {
    return std::ranges::all_of(data, [](uint64_t word) { return word == 0; });
  };
  std::vector<char> alternate(32 * kKiB);
  const stack_t stack{alternate.data(), 0, alternate.size()};
  ASSERT_EQ(sigaltstack(&stack, nullptr), 0);

  TestDomain domain(kRiscv);
  const Shared page;
  const uint64_t view = page.With(domain.id());
  Install(SIGALRM, Inspect);
  Install(SIGUSR1, Inspect, SA_ONSTACK);
  spinning = &page;
  scribbles = true;
  for (const int signal : {SIGPROF, SIGVTALRM, SIGALRM, SIGUSR1}) {
    SCOPED_TRACE(signal);
    page[1] = 0;
    page[0] = 0;
    found = {};
    const Ticker ticker(signal);
    EXPECT_EQ(domain.Call(kExecute, {{spin, view, inside, inside}}).value(),
              0U);
    ExpectHostsView();
    EXPECT_TRUE(untouched());
  }

  scribbles = false;
  page[1] = 0;
  page[0] = 0;
  {
    const Ticker ticker(SIGALRM);
    RunInHost(spin, page.address(), inside);
  }
  EXPECT_TRUE(IsSnippet(found.pc));
  EXPECT_TRUE(found.walked_into_domain);
  EXPECT_FALSE(untouched());
  spinning = nullptr;
  const stack_t none{.ss_flags = SS_DISABLE};
  sigaltstack(&none, nullptr);
}

// Some of the registers are still the domain's then.
TEST(Riscv, AHostsHandlerIsKeptFromThemWhileTheGateAnswersToo) {
  BareContext context(SNIPPET("li a7, -2; ecall; li a7, -1; ecall"));
  context.registers.fcsr = 0xe0;
  context.registers.integers[8] = 7;
  context.answerer = [](void*, uint64_t, uint64_t, uint64_t) {
    raise(SIGPROF);
    return Answer{};
  };
  found = {};
  scribbles = true;
  EXPECT_EQ(context.Enter().why, uint64_t{GATE_YIELDED});
  ExpectHostsView();
  EXPECT_EQ(context.registers.fcsr, 0xe0U);
  EXPECT_EQ(context.registers.integers[8], 7U);
}

TEST(Riscv, CpuTimeLeavesOutTheTimeThatTheThreadDoesNotRun) {
  constexpr Nanos kSleep = 10 * kMillisecond;
  TestDomain domain(kRiscv);
  const Shared page;
  const uint64_t view = page.With(domain.id());
  spinning = &page;
  Install(SIGALRM, [](int, siginfo_t*, void*) {
    if ((*spinning)[1] == 0 || (*spinning)[0] != 0) return;
    usleep(kSleep / 1000);
    (*spinning)[0] = 1;
  });
  const uint64_t before = domain.stats().cpu_ns;
  const Nanos start = Now();
  {
    const Ticker ticker(SIGALRM);
    domain.Call(kSpinOn, {{view}}).value();
  }
  const auto used = static_cast<Nanos>(domain.stats().cpu_ns - before);
  EXPECT_GT(used, 0);
  EXPECT_LT(used, Now() - start - kSleep / 2);
  spinning = nullptr;
}

TEST(Riscv, TheHostsHandlerGetsItsOwnFaultsAndNeverADomains) {
  TestDomain domain(kRiscv);
  const uint64_t breakpoint = SNIPPET(".word 0x00100073");
  const int before = host_breakpoints;
  domain.host = [&](donky_words* /*words*/) { RunInHost(breakpoint); };
  domain.Call(kCallHost).value();
  EXPECT_EQ(host_breakpoints, before + 1);
  ExpectEnd(domain.Call(kExecute, {{breakpoint}}), DONKY_FAULT, "SIGTRAP");
  EXPECT_EQ(host_breakpoints, before + 1);
}

// The child's own fault ends it, as it has no handler for that.
TEST(Riscv, AChildProcessHasNoneOfADomainsPages) {
  TestDomain domain(kRiscv);
  const uint64_t global = domain.AddressOfGlobal();
  const uint64_t load = SNIPPET("ld a0, 0(a0)");
  domain.host = [&](donky_words* /*words*/) {
    const pid_t child = fork();
    if (child == 0) _exit(RunInHost(load, global) == 1234 ? 0 : 1);
    int status = 0;
    EXPECT_EQ(waitpid(child, &status, 0), child);
    EXPECT_TRUE(WIFSIGNALED(status) && WTERMSIG(status) == SIGSEGV) << status;
  };
  domain.Call(kCallHost).value();
  EXPECT_EQ(RunInHost(load, global), 1234U);
  EXPECT_EQ(Read(domain, global), 1234U);
}

}  // namespace
}  // namespace donky::test
