// The test image's signals, through plain libc.
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>
#include <xmmintrin.h>

#include <algorithm>
#include <cerrno>
#include <csignal>
#include <cstdlib>
#include <cstring>

#include "donky-core/test/image.h"

// NOLINTBEGIN(performance-no-int-to-ptr): the tests pass addresses.
namespace donky::test {
namespace {

// An XSAVE area, and then what else spin_in_registers() keeps.
struct alignas(64) Registers {
  uint64_t word[384 + 17];
};

}  // namespace

extern "C" void spin_in_registers(Spin* spin, const Registers* in,
                                  Registers* out);

namespace {

struct Catch {
  Action action;
  volatile uint64_t times;
  volatile uint64_t thread;
  volatile uint64_t address;
};
Catch catches[NSIG];

// Returns how many words of the registers changed meanwhile.
uint64_t SpinInRegisters(Spin* spin, uint64_t seed) {
  constexpr uint32_t kVectors = 0xe6;  // SSE, AVX and AVX-512
  uint32_t enabled = 0;
  asm volatile("xgetbv" : "=a"(enabled) : "c"(0) : "rdx");
  Registers in{};
  asm volatile("fxsave64 %0" : "+m"(in));
  in.word[3] ^= _MM_ROUND_MASK;  // MXCSR
  in.word[64] = enabled & kVectors;
  for (size_t i = 20; i < std::size(in.word); ++i) {
    if (i < 52 || i >= 72) in.word[i] = seed * (i + 1);
  }
  std::end(in.word)[-1] = 1;  // The direction flag.
  Registers out = in;
  const unsigned modes = _mm_getcsr();
  spin_in_registers(spin, &in, &out);
  _mm_setcsr(modes);
  uint64_t changes = 0;
  for (size_t i = 0; i < std::size(in.word); ++i) {
    if (in.word[i] != out.word[i]) changes++;
  }
  return changes;
}

void Handle(int signal, siginfo_t* info, void* /*frame*/) {
  Catch& caught = catches[signal];
  if (info->si_signo != signal) abort();
  caught.thread = static_cast<uint64_t>(gettid());
  caught.address = reinterpret_cast<uint64_t>(info->si_addr);
  Spin once{.stop = 1};
  SpinInRegisters(&once, 0x0123456789abcdef);
  if (syscall(SYS_getuid) != -1) abort();
  if (caught.action == kHandleByOpening) {
    mprotect(reinterpret_cast<void*>(caught.address & ~uint64_t{4095}), 4096,
             PROT_READ | PROT_WRITE);
  }
  if (caught.action == kHandleByCrashing)
    *static_cast<volatile char*>(info->si_addr) = 0;
  caught.times = caught.times + 1;
  while (caught.action == kHandleForEver) once.turns = once.turns + 1;
}

int SetAction(int signal, Action how) {
  struct sigaction action{};
  if (how < kHandle) {
    action.sa_handler = how == kIgnore ? SIG_IGN : SIG_DFL;
  } else {
    action.sa_sigaction = Handle;
    action.sa_flags = SA_SIGINFO;
    if (how == kHandleOnce) action.sa_flags |= static_cast<int>(SA_RESETHAND);
  }
  if (signal < NSIG) catches[signal].action = how;
  return sigaction(signal, &action, nullptr) == 0 ? 0 : errno;
}

bool Block(int signal, bool blocks) {
  sigset_t set;
  sigset_t before;
  sigemptyset(&set);
  sigaddset(&set, signal);
  if (sigprocmask(blocks ? SIG_BLOCK : SIG_UNBLOCK, &set, &before) != 0)
    abort();
  return sigismember(&before, signal) == 1;
}

// A handler must return, and then the access is tried again. So the access is
// made from a writable page, where the handler can take it out.
constexpr uint8_t kAccesses[2][8] = {
    {0x48, 0x8b, 0x07, 0xc3},  // mov (%rdi), %rax; ret
    {0x48, 0x89, 0x37, 0xc3},  // mov %rsi, (%rdi); ret
};
constexpr uint8_t kReturn = 0xc3;
volatile uint8_t* probe_code = nullptr;
volatile uint64_t probed_address = 0;

void Probe(uint64_t* word) {
  if (probe_code == nullptr) {
    probe_code = static_cast<uint8_t*>(
        mmap(nullptr, 4096, PROT_READ | PROT_WRITE | PROT_EXEC,
             MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
    struct sigaction action{};
    action.sa_flags = SA_SIGINFO;
    action.sa_sigaction = [](int /*signal*/, siginfo_t* info, void* /*frame*/) {
      if (reinterpret_cast<uint64_t>(info->si_addr) != probed_address) abort();
      *probe_code = kReturn;
    };
    sigaction(SIGSEGV, &action, nullptr);
  }
  std::ranges::copy(kAccesses[word[1]], probe_code);
  probed_address = word[0];
  word[1] = reinterpret_cast<uint64_t (*)(uint64_t, uint64_t)>(
      const_cast<uint8_t*>(probe_code))(word[0], word[2]);
  word[0] = *probe_code != kReturn;
}

}  // namespace

void ServeSignals(uint32_t entry, donky_words* words) {
  uint64_t* word = words->word;
  const int signal = static_cast<int>(word[0]);
  switch (entry) {
    case kSetAction:
      word[0] = static_cast<uint64_t>(
          SetAction(signal, static_cast<Action>(word[1])));
      break;
    case kBlock:
      word[0] = Block(signal, word[1] != 0);
      break;
    case kRaise:
      if ((word[1] != 0 ? kill(getpid(), signal) : raise(signal)) != 0) abort();
      [[fallthrough]];
    case kCaught:
      *words = {{catches[signal].times, catches[signal].thread,
                 catches[signal].address}};
      break;
    case kSpinUntilCaught:
      while (catches[signal].times == 0) {
      }
      catches[signal].times = 0;
      break;
    case kSpinInRegisters:
      word[0] =
          SpinInRegisters(reinterpret_cast<Spin*>(word[0]), kDomainSecret);
      break;
    default:
      Probe(word);
  }
}

}  // namespace donky::test
// NOLINTEND(performance-no-int-to-ptr)
