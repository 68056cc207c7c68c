#include "donky-core/test/forger.h"

#include <fcntl.h>
#include <pthread.h>
#include <sys/mman.h>
#include <sys/syscall.h>

#include <csignal>
#include <cstring>

#include "donky-core/common/api-functions.h"
#include "donky-core/guest/runtime.h"
#include "donky-core/monitor/base.h"

#ifdef __x86_64__
#include "donky-core/backends/spaces/protocol.h"
#endif

namespace donky::test {
namespace {

constexpr uint64_t kScratchPages = 8192;
constexpr uint64_t kAnonymous = MAP_PRIVATE | MAP_ANONYMOUS;

donky_message Syscall(uint64_t number, auto... words) {
  return {.kind = DONKY_MESSAGE_SYSCALL,
          .entry = static_cast<uint32_t>(number),
          .words = {{static_cast<uint64_t>(words)...}}};
}

#ifdef __x86_64__
constexpr size_t kControlSize = sizeof(spaces::Control);
using spaces::kOrderPage;

// A space's filter allows a futex call only from the helper program's code.
void Futex(std::atomic<uint32_t>* word, long operation, long value) {
  const char* site =
      guest::Pointer<char>(static_cast<long>(PageDown(guest::gate)));
  while (memcmp(site, "\x0f\x05\xc3", 3) != 0) site++;
  long number = SYS_futex;
  asm volatile("sub $128, %%rsp; xor %%r10d, %%r10d; call *%1; add $128, %%rsp"
               : "+a"(number)
               : "b"(site), "D"(word), "S"(operation), "d"(value)
               : "rcx", "r10", "r11", "memory");
}
#else
constexpr size_t kControlSize = 8;
constexpr uint64_t kOrderPage = 0;
#endif

}  // namespace

uint64_t Forger::Id() {
  return OneOf(Below(3), config_.id - Below(6), config_.id + Below(12),
               config_.id + Below(4));
}

uint64_t Forger::Address(const donky_bridge* bridge) {
  if (Below(4) != 0) return scratch_ + Below(kScratchPages) * kPageSize;
  const auto own = reinterpret_cast<uint64_t>(bridge);
  return OneOf(0, PageDown(config_.address), config_.address,
               PageDown(guest::gate), kOrderPage,
               own + (Below(64) + 4) * kPageSize, -Below(4) * kPageSize,
               Next());
}

uint64_t Forger::Word(const donky_bridge* bridge) {
  return OneOf(Below(8), Below(70), Id(), Id(), Address(bridge),
               Below(8) * kPageSize, uint64_t{1} << Below(64), -Below(8192),
               Next());
}

void Forger::WritePath(char* path) {
  constexpr const char* kNames[] = {"a",  "b",       "link",   ".",
                                    "..", "outside", "secret", ""};
  if (Below(32) == 0) {
    memset(path, Below(2) == 0 ? 'a' : '\xff', DONKY_PATH_SIZE);
    return;
  }
  char* end = path;
  if (Below(4) != 0) end = stpcpy(stpcpy(end, config_.folder), "/");
  for (uint64_t more = Below(3); more != 0; --more) {
    end = stpcpy(stpcpy(end, kNames[Below(std::size(kNames) - 1)]), "/");
  }
  stpcpy(end, kNames[Below(std::size(kNames))]);
}

donky_message Forger::MemoryCall(const donky_bridge* bridge) {
  const uint64_t number =
      OneOf(SYS_mmap, SYS_munmap, SYS_mprotect, SYS_madvise);
  const uint64_t size = OneOf(1, Below(16), Below(16), Below(2048)) * kPageSize;
  const uint64_t mode = number == SYS_madvise ? MADV_DONTNEED : Below(8);
  return Syscall(number, Address(bridge), size, mode,
                 kAnonymous | OneOf(0, MAP_FIXED));
}

donky_message Forger::FileCall(donky_bridge* bridge) {
  for (char* path : bridge->io.paths) WritePath(path);
  const uint64_t folder = OneOf(AT_FDCWD, AT_FDCWD, Below(8));
  if (Below(2) == 0) {
    return Syscall(
        OneOf(SYS_openat, SYS_openat, SYS_newfstatat, SYS_faccessat,
              SYS_readlinkat, SYS_mkdirat, SYS_unlinkat, SYS_renameat),
        folder, 0,
        OneOf(O_RDONLY, O_RDWR, O_RDWR | O_CREAT, AT_REMOVEDIR, folder),
        OneOf(0, 0700, Next()));
  }
  return Syscall(
      OneOf(SYS_read, SYS_write, SYS_pread64, SYS_pwrite64, SYS_ftruncate,
            SYS_getdents64, SYS_lseek, SYS_fstat, SYS_close),
      Below(8), 0, OneOf(Below(64), DONKY_IO_SIZE + Below(2), Next()),
      Below(4096));
}

// A thread that starts from forged words crashes, and a long wait times out, so
// those come only from the changes that Compose() makes.
donky_message Forger::OtherCall() {
  switch (Below(6)) {
    case 0:
      return Syscall(DONKY_SYSCALL_WAIT, Below(4), Below(4), 0);
    case 1:
      return Syscall(DONKY_SYSCALL_WAKE, Below(4), Below(4), Next());
    case 2:
      return Syscall(DONKY_SYSCALL_CATCH, Below(70), Below(4));
    case 3:
      return Syscall(DONKY_SYSCALL_MASK, Next(), Next());
    case 4:
      return Syscall(DONKY_SYSCALL_RAISE, Below(4), Below(70));
    default:
      return Syscall(
          OneOf(Below(460), DONKY_SYSCALL_OPEN_CODE, DONKY_SYSCALL_NOTIFY),
          Next());
  }
}

donky_message Forger::Compose(donky_bridge* bridge) {
  donky_message message{};
  for (uint64_t& word : message.words.word) word = Word(bridge);
  const uint64_t choice = Below(16);
  if (choice < 4) {
    message = MemoryCall(bridge);
  } else if (choice < 8) {
    message = FileCall(bridge);
  } else if (choice < 10) {
    message = OtherCall();
  } else if (choice < 15) {
    message.kind = DONKY_MESSAGE_REQUEST;
    message.entry = static_cast<uint32_t>(
        Below(static_cast<uint32_t>(ApiFunction::kDcallAllow) + 2));
    if (Below(4) != 0) message.words.word[0] = Id();
  } else {
    message.kind = DONKY_MESSAGE_CALL;
    message.entry = static_cast<uint32_t>(Word(bridge));
    message.peer = Id();
  }
  message.serial = guest::StateOf(bridge).serial;
  if (Below(8) == 0) message.words.word[Below(DONKY_WORD_COUNT)] = Word(bridge);
  if (Below(256) == 0)
    message.entry = static_cast<uint32_t>(
        OneOf(Next(), DONKY_SYSCALL_SET_THREAD_POINTER + Below(10)));
  if (Below(1024) == 0)
    message.kind = static_cast<uint16_t>(OneOf(Below(12), Next()));
  if (Below(1024) == 0)
    message.serial += static_cast<uint16_t>(OneOf(1, -1, Next()));
  return message;
}

void Forger::Scribble(donky_bridge* bridge) {
  const uint64_t word = Word(bridge);
  const size_t offset = OneOf(
      offsetof(donky_bridge, last_words) + Below(DONKY_LAST_WORDS_SIZE - 8),
      offsetof(donky_bridge, io_in_use),
      offsetof(donky_bridge, clock) + Below(sizeof bridge->clock - 8),
      offsetof(donky_bridge, backend) + 4 + Below(kControlSize),
      offsetof(donky_bridge, data) + Below(DONKY_BRIDGE_DATA_SIZE));
  memcpy(reinterpret_cast<char*>(bridge) + offset, &word, sizeof word);
}

#ifdef __x86_64__
// In place of the gate, with any report, and any bits in the word.
void Forger::PassTurn(donky_bridge* bridge) {
  auto* control = reinterpret_cast<spaces::Control*>(bridge->backend);
  control->report = static_cast<spaces::Report>(
      Below(8) != 0 ? Below(2) : OneOf(2, 3, Next()));
  control->signal =
      static_cast<int32_t>(OneOf(SIGSEGV, SIGSYS, Below(70), Next()));
  control->access = static_cast<uint32_t>(OneOf(Below(4), Next()));
  control->address = Word(bridge);
  control->turn =
      static_cast<uint32_t>(OneOf(0, Below(8), Next())) & ~spaces::kDomainsTurn;
  Futex(&control->turn, FUTEX_WAKE, 1);
  while (!IsTurn(*control, spaces::kDomainsTurn)) {
    const uint32_t asleep = control->turn |= spaces::kAsleep;
    if ((asleep & spaces::kDomainsTurn) == 0)
      Futex(&control->turn, FUTEX_WAIT, asleep);
  }
}
#else
void Forger::PassTurn(donky_bridge* /*bridge*/) { __builtin_trap(); }
#endif

// It returns at once from any call that comes in place of a reply.
void Forger::Send(donky_bridge* bridge, const donky_message& message) {
  guest::ContextState& context = guest::StateOf(bridge);
  const uint16_t serial = context.serial;
  bridge->message = message;
  if (config_.in_space && Below(64) == 0) {
    PassTurn(bridge);
  } else {
    context.token = guest::Yield(context.token, guest::gate);
  }
  while (bridge->message.kind == DONKY_MESSAGE_CALL &&
         bridge->message.serial != serial) {
    bridge->message.kind = DONKY_MESSAGE_RETURN;
    context.token = guest::Yield(context.token, guest::gate);
  }
}

void* Forger::Race(void* bridge) {
  auto* shared = static_cast<volatile donky_bridge*>(bridge);
  for (uint64_t turn = 0;; ++turn) {
    volatile uint64_t& word =
        shared->message.words.word[turn % DONKY_WORD_COUNT];
    volatile char& letter = shared->io.paths[turn % 2][turn % 64];
    const uint64_t old_word = word;
    const char old_letter = letter;
    word = ~uint64_t{0} << turn % 64;
    letter = '\xff';
#ifdef __x86_64__
    __builtin_ia32_pause();
#endif
    word = old_word;
    letter = old_letter;
    // It would otherwise keep the other thread from a busy machine's cores.
    if (turn % 4096 == 0) usleep(20);
  }
}

void Forger::Run(donky_bridge* bridge, uint64_t count) {
  if (scratch_ == 0) {
    scratch_ = static_cast<uint64_t>(guest::Forward(
        SYS_mmap, 0, 2 * kScratchPages * kPageSize, PROT_NONE, kAnonymous));
    pthread_t thread{};
    if (config_.races) pthread_create(&thread, nullptr, Race, bridge);
  }
  while (count-- != 0) {
    if (Below(32) == 0) Scribble(bridge);
    if (Below(32) == 0) donky_notify();
    Send(bridge, Compose(bridge));
  }
}

donky_message Forger::Return(const donky_bridge* bridge, uint16_t serial) {
  donky_message message{.kind = DONKY_MESSAGE_RETURN, .serial = serial};
  if (Below(4) == 0) message.entry = static_cast<uint32_t>(Next());
  for (uint64_t& word : message.words.word) word = Word(bridge);
  return message;
}

}  // namespace donky::test
