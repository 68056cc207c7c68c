// The test image's signals, through plain libc.
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <cerrno>
#include <csignal>
#include <cstdlib>
#include <cstring>

#include "donky-core/test/image-processor.h"

// NOLINTBEGIN(performance-no-int-to-ptr): the tests pass addresses.
namespace donky::test {
namespace {

struct Catch {
  Action action;
  volatile uint64_t times;
  volatile uint64_t thread;
  volatile uint64_t address;
};
Catch catches[NSIG];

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
volatile uint32_t* probe_code = nullptr;
volatile uint64_t probed_address = 0;

void Probe(uint64_t* word) {
  if (probe_code == nullptr) {
    probe_code = static_cast<uint32_t*>(
        mmap(nullptr, 4096, PROT_READ | PROT_WRITE | PROT_EXEC,
             MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
    struct sigaction action{};
    action.sa_flags = SA_SIGINFO;
    action.sa_sigaction = [](int /*signal*/, siginfo_t* info, void* /*frame*/) {
      if (reinterpret_cast<uint64_t>(info->si_addr) != probed_address) abort();
      *probe_code = kReturnCode;
      SyncCode();
    };
    sigaction(SIGSEGV, &action, nullptr);
  }
  probe_code[0] = word[1] != 0 ? kStoreCode : kLoadCode;
  probe_code[1] = kReturnCode;
  SyncCode();
  probed_address = word[0];
  word[1] =
      Execute(reinterpret_cast<uint64_t>(probe_code), word[0], word[2], 0);
  word[0] = *probe_code != kReturnCode;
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
