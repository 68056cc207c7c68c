// A small image that misbehaves on request.
#include "donky-core/test/image.h"

#include <sys/syscall.h>

#include <csignal>
#include <cstddef>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <ctime>

#include "donky-core/guest/runtime.h"
#include "donky-core/test/image-processor.h"

// NOLINTBEGIN(performance-no-int-to-ptr): the tests pass addresses.
namespace donky::test {
namespace {

volatile uint64_t global = 1234;
thread_local volatile uint64_t local = 5678;
donky_id next_domain = 0;

donky_message* Message() {
  return &reinterpret_cast<donky_bridge*>(donky_bridge_data() -
                                          offsetof(donky_bridge, data))
              ->message;
}

// NOLINTNEXTLINE(misc-no-recursion): it is meant to overflow.
uint64_t Recurse(const volatile uint64_t* outer) {
  const volatile uint64_t inner[64] = {*outer};
  return global == 0 ? 0 : Recurse(inner) + inner[0];
}

void DoCrash(uint64_t how) {
  CrashByInstruction(how);
  if (how == kOverflow) global = Recurse(&global);
  fputs("my last\n\x1b[31mwords", stderr);
  abort();
}

uint64_t Nanos() {
  timespec now{};
  clock_gettime(CLOCK_MONOTONIC, &now);
  return static_cast<uint64_t>(now.tv_sec * 1'000'000'000 + now.tv_nsec);
}

void ReadClockFor(uint64_t* word) {
  const uint64_t first = Nanos();
  uint64_t last = first;
  uint64_t readings = 0;
  for (; last - first < word[0] * 1'000'000; ++readings) {
    const uint64_t now = Nanos();
    if (now < last) abort();
    last = now;
  }
  word[0] = first;
  word[1] = last;
  word[2] = readings;
}

void AskMonitor(uint64_t times, bool by_message) {
  for (uint64_t mask = 0; times != 0; --times) {
    if (by_message) {
      guest::Forward(DONKY_SYSCALL_MASK);
    } else {
      guest::SetMask(SIG_BLOCK, nullptr, &mask);
    }
  }
}

void AddressHost() {
  Message()->kind = DONKY_MESSAGE_CALL;
  Message()->peer = DONKY_HOST;
}

uint64_t SpinOn(Spin* spin, const volatile uint64_t* watched) {
  uint64_t zeros = 0;
  while (spin->stop == 0) {
    if (*watched == 0) zeros++;
    spin->turns = spin->turns + 1;
  }
  return zeros;
}

void Forge(const uint64_t* word) {
  Message()->kind = static_cast<uint16_t>(word[0]);
  Message()->serial += static_cast<uint16_t>(word[1]);
  Message()->entry = static_cast<uint32_t>(word[2]);
  Message()->peer = word[3];
  guest::Yield(guest::Self().token, guest::gate);
}

uint64_t Allocate(size_t size) {
  void* volatile block = malloc(size);
  if (block != nullptr) memset(block, 0xff, size);
  return reinterpret_cast<uint64_t>(block);
}

void NameCallers(donky_words* words) {
  const donky_id before = donky_caller();
  if (words->word[0] != 0) donky_call_host(0, words);
  *words = {{before, donky_caller()}};
}

void CreateChild(donky_words* words) {
  donky_error error{};
  const donky_id child =
      donky_child_create(words->word[0], words->word[1], &error);
  *words = {{error.code, child}};
}

void Sum(donky_words* words) {
  uint64_t total = 0;
  for (uint32_t entry = kSum; entry == kSum; donky_yield(&entry, words)) {
    total += words->word[0];
    *words = {{total}};
  }
  *words = {{total}};
}

void Relay(donky_words* words) {
  donky_error error{};
  if (words->word[0]-- == 0) {
    *words = {};
  } else if (donky_dcall(next_domain, kRelay, words, &error)) {
    words->word[0]++;
  } else {
    *words = {{0, error.code}};
  }
}

}  // namespace

void Serve(uint32_t entry, donky_words* words) {
  if (entry >= kSelf) return CallApi(entry, words);
  if (entry >= kSetAction) return ServeSignals(entry, words);
  if (entry >= kStartThread) return ServeThreads(entry, words);
  uint64_t* word = words->word;
  switch (entry) {
    case kAdd:
      word[0] += word[1];
      break;
    case kAddresses:
      *words = {{reinterpret_cast<uint64_t>(&global),
                 reinterpret_cast<uint64_t>(&local),
                 reinterpret_cast<uint64_t>(__builtin_frame_address(0)),
                 reinterpret_cast<uint64_t>(&Serve), guest::gate}};
      break;
    case kRead:
      word[0] = *reinterpret_cast<volatile uint64_t*>(word[0]);
      break;
    case kWrite:
      *reinterpret_cast<volatile uint64_t*>(word[0]) = word[1];
      break;
    case kExecute:
      word[0] = Execute(word[0], word[1], word[2], word[3]);
      break;
    case kSyscall:
      word[0] = Syscall(word);
      break;
    case kCallHost:
      donky_call_host(0, words);
      break;
    case kSpin:
      for (;;) global = global + 1;
    case kSpinInSyscalls:
      for (word[0] = SYS_getuid;;) Syscall(word);
    case kSpinOn:
      SpinOn(reinterpret_cast<Spin*>(word[0]), &global);
      break;
    case kWatch:
      word[0] = SpinOn(reinterpret_cast<Spin*>(word[0]),
                       reinterpret_cast<uint64_t*>(word[1]));
      break;
    case kCrash:
      DoCrash(word[0]);
      break;
    case kForgeMessage:
      Forge(word);
      break;
    case kForgeSyscall:
      *Message() = {DONKY_MESSAGE_SYSCALL,
                    Message()->serial,
                    static_cast<uint32_t>(word[0]),
                    0,
                    {{word[1], word[2], word[3], word[4], word[5]}}};
      guest::Yield(guest::Self().token, guest::gate);
      *words = Message()->words;
      break;
    case kForgeToken:
      Message()->kind = DONKY_MESSAGE_RETURN;
      Message()->entry = DONKY_OK;
      guest::Yield(guest::Self().token + word[0], guest::gate);
      break;
    case kRegisters:
    case kDisturbFloats:
      AddressHost();
      [[fallthrough]];
    case kSyscall32:
    case kSyscallAt:
      ServeForProcessor(entry, words);
      break;
    case kOpenCode:
      word[0] = donky_code_open(word[0] != 0);
      break;
    case kAskMonitor:
      AskMonitor(word[0], word[1] != 0);
      break;
    case kClock:
      ReadClockFor(word);
      break;
    case kAllocate:
      word[0] = Allocate(word[0]);
      break;
    case kMemory:
      *words = {{donky_memory_used(), donky_memory_limit()}};
      break;
    case kBridge:
      word[0] = reinterpret_cast<uint64_t>(donky_bridge_data());
      word[1] = reinterpret_cast<uint64_t>(donky_bridge_shared());
      break;
    case kSum:
      Sum(words);
      break;
    case kNotify:
      for (uint64_t i = 0; i < word[0]; ++i) donky_notify();
      break;
    case kCaller:
      NameCallers(words);
      break;
    case kChildCreate:
      CreateChild(words);
      break;
    case kSetNext:
      next_domain = word[0];
      break;
    case kRelay:
      Relay(words);
      break;
    default:
      abort();
  }
}

}  // namespace donky::test
// NOLINTEND(performance-no-int-to-ptr)

int main() {
  donky_dcall_register(
      donky::test::kRegistered,
      [](uint32_t entry, donky_words* words) { *words = {{entry}}; });
  donky_serve(donky::test::Serve);
}
