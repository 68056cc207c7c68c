// Starting a context, and sending its messages.
#include "donky-core/guest/runtime.h"

#include <elf.h>

extern "C" {
// In entry-*.S.
[[noreturn]] void donky_run_libc(uint64_t* stack);
// From the linker.
extern const Elf64_Ehdr kElfHeader asm("__ehdr_start")
    __attribute__((visibility("hidden")));
}

namespace donky::guest {
namespace {

donky_bridge* first_bridge;
bool threaded;
__attribute__((tls_model("local-exec"))) thread_local donky_bridge* own_bridge;

donky_id self;
uint32_t argument;
uint64_t random_bytes[2];
size_t memory_limit;
size_t memory_used;
// The first context's, for a restore.
uintptr_t serving_stack;
void (*on_restore)();

[[noreturn]] void StartLibc(donky_bridge* /*bridge*/) {
  alignas(16) uint64_t stack[16];
  uint64_t* next = stack;
  const auto add = [&next](uint64_t first, uint64_t second) {
    *next++ = first;
    *next++ = second;
  };
  add(1, reinterpret_cast<uintptr_t>("donky"));  // argc and argv[0].
  add(0, 0);  // The ends of argv and of the environment.
  add(AT_PHDR, reinterpret_cast<uintptr_t>(&kElfHeader) + kElfHeader.e_phoff);
  add(AT_PHNUM, kElfHeader.e_phnum);
  add(AT_PAGESZ, 4096);
  add(AT_RANDOM, reinterpret_cast<uintptr_t>(random_bytes));
  add(AT_SECURE, 0);
  add(AT_NULL, 0);
  donky_run_libc(stack);
}

[[noreturn]] void Restore(donky_bridge* bridge) {
  if (on_restore != nullptr) on_restore();
  ServeForEver(bridge);
}

[[noreturn]] void Boot(donky_bridge* bridge) {
  const donky_message& message = bridge->message;
  const uint64_t* word = message.words.word;
  first_bridge = bridge;
  StateOf(bridge).thread_id = 1;
  StartClock(bridge);
  self = message.peer;
  argument = message.entry;
  gate = word[DONKY_BOOT_GATE];
  memory_limit = word[DONKY_BOOT_MEMORY_LIMIT];
  random_bytes[0] = word[DONKY_BOOT_RANDOM];
  random_bytes[1] = word[DONKY_BOOT_RANDOM + 1];
  if (message.kind == DONKY_MESSAGE_RESTORE) {
    memory_used = word[DONKY_BOOT_MEMORY_USED];
    donky_run_on(bridge, Restore, serving_stack);
  }
  donky_run_on(bridge, StartLibc, word[DONKY_BOOT_STACK]);
}

uint64_t Dump(uintptr_t address, size_t size, uint8_t* to) {
  using Page = uint64_t[512];
  const Page* pages = Pointer<Page>(static_cast<long>(address));
  uint64_t copied = 0;
  for (size_t i = 0; i < size / sizeof(Page); ++i) {
    uint64_t bits = 0;
#pragma clang loop unroll_count(16)
    for (const uint64_t word : pages[i]) bits |= word;
    if (bits == 0) continue;
    __builtin_memcpy(to, pages[i], sizeof(Page));
    to += sizeof(Page);
    copied |= uint64_t{1} << i;
  }
  return copied;
}

// What the context was doing goes on after the answer, so it finds its state as
// it left it.
[[noreturn]] void ServeInterruption(uint64_t token, donky_bridge* bridge) {
  const donky_message message = bridge->message;
  const uint64_t* word = message.words.word;
  ContextState& context = StateOf(bridge);
  ContextState before = context;
  context.token = before.token = token;
  context.serial = message.serial;
  if (message.kind == DONKY_MESSAGE_DUMP) {
    bridge->message.words.word[0] = Dump(word[0], word[1], bridge->data);
  } else {
    RunHandler(static_cast<int>(word[0]), word[1]);
  }
  before.handled = context.handled;
  before.output_size = context.output_size;
  context = before;
  bridge->message.kind = DONKY_MESSAGE_RETURN;
  bridge->message.serial = message.serial;
  Yield(token, gate);
  __builtin_trap();
}

}  // namespace

donky_bridge* Bridge() {
  if (!__atomic_load_n(&threaded, __ATOMIC_ACQUIRE)) return first_bridge;
  // Keeps the compiler from reading the thread pointer before there is one.
  return []() __attribute__((noinline)) { return own_bridge; }();
}

void BindThread(donky_bridge* bridge) {
  own_bridge = bridge;
  __atomic_store_n(&threaded, true, __ATOMIC_RELEASE);
}

long AskMonitor(donky_bridge* bridge, long number, donky_words* words) {
  Send(bridge, DONKY_MESSAGE_SYSCALL, static_cast<uint32_t>(number), 0, *words);
  Copy(words, bridge->message.words);
  __atomic_store_n(&memory_used, words->word[5], __ATOMIC_RELAXED);
  return static_cast<long>(words->word[0]);
}

long AskMonitor(long number, donky_words* words) {
  return AskMonitor(Bridge(), number, words);
}

long Forward(long number, long a, long b, long c, long d) {
  donky_words words{{static_cast<uint64_t>(a), static_cast<uint64_t>(b),
                     static_cast<uint64_t>(c), static_cast<uint64_t>(d)}};
  return AskMonitor(number, &words);
}

FutexGate* GetFutexGate() {
  return Pointer<FutexGate>(static_cast<long>(first_bridge->futex_gate));
}

void AppendOutput(const char* text, size_t size) {
  size_t& output_size = Self().output_size;
  for (size_t i = 0; i < size && output_size < DONKY_LAST_WORDS_SIZE; ++i) {
    Bridge()->last_words[output_size++] = text[i];
  }
}

void MarkServingStack() {
  serving_stack = reinterpret_cast<uintptr_t>(__builtin_frame_address(0));
#ifdef __riscv
  // libc sets tp with no system call, and a restore must start with it.
  Forward(DONKY_SYSCALL_SET_THREAD_POINTER,
          reinterpret_cast<long>(__builtin_thread_pointer()));
#endif
}

extern "C" {

[[noreturn]] void donky_enter(uint64_t token, donky_bridge* bridge) {
  const uint16_t kind = bridge->message.kind;
  if (kind > DONKY_MESSAGE_THREAD) ServeInterruption(token, bridge);
  StateOf(bridge).token = token;
  StateOf(bridge).serial = bridge->message.serial;
  if (kind == DONKY_MESSAGE_THREAD) StartThread(bridge);
  Boot(bridge);
}

donky_id donky_self() { return self; }
void donky_on_restore(void (*function)()) { on_restore = function; }
uint32_t donky_argument() { return argument; }
uint8_t* donky_bridge_data() { return Bridge()->data; }
void* donky_bridge_shared() { return first_bridge->shared; }
void donky_notify() {
  if (const uint64_t function = first_bridge->notify_gate) {
    Pointer<void()>(static_cast<long>(function))();
  } else {
    Forward(DONKY_SYSCALL_NOTIFY);
  }
}
bool donky_code_open(bool open) {
#ifdef __riscv
  return OpenCodeInPlace(open);
#else
  // See DONKY_SYSCALL_OPEN_CODE.
  static uint64_t code_gate;
  uint64_t function = __atomic_load_n(&code_gate, __ATOMIC_RELAXED);
  if (function == 0) {
    donky_words words{{open ? 1U : 0U}};
    if (AskMonitor(DONKY_SYSCALL_OPEN_CODE, &words) != 0) return false;
    function = words.word[1];
    __atomic_store_n(&code_gate, function, __ATOMIC_RELAXED);
  }
  if (function != 0) Pointer<void(bool)>(static_cast<long>(function))(open);
  return true;
#endif
}
size_t donky_memory_limit() { return memory_limit; }
size_t donky_memory_used() {
  return __atomic_load_n(&memory_used, __ATOMIC_RELAXED);
}

}  // extern "C"
}  // namespace donky::guest
