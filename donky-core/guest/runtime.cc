// Starting up, and the domain's half of the call protocol.
#include "donky-core/guest/runtime.h"

#include <elf.h>

extern "C" {
// In entry.S.
uint64_t donky_yield(uint64_t token, uint64_t gate);
[[noreturn]] void donky_run_libc(uint64_t* stack);
// From the linker.
extern const Elf64_Ehdr kElfHeader asm("__ehdr_start")
    __attribute__((visibility("hidden")));
}

namespace donky::guest {
namespace {

donky_bridge* bridge;
uint64_t token;
uint64_t gate;
uint64_t boot_serial;
uint64_t random_bytes[2];
size_t memory_limit;
size_t memory_used;
size_t said;
donky_entry_fn serve;

// Word by word, because the compiler would call memcpy().
void Copy(donky_words* to, const donky_words& from) {
  for (int i = 0; i < DONKY_WORD_COUNT; ++i) to->word[i] = from.word[i];
}

void Send(uint32_t kind, uint32_t entry, uint64_t serial,
          const donky_words& words) {
  donky_message* message = &bridge->message;
  message->kind = kind;
  message->entry = entry;
  message->serial = serial;
  Copy(&message->words, words);
  token = donky_yield(token, gate);
}

// Serves the host's calls until it sends a return, whose results go in `words`.
void AwaitReturn(donky_words* words) {
  const donky_message* message = &bridge->message;
  for (;;) {
    ExpireClock();
    Copy(words, message->words);
    if (message->kind != DONKY_MESSAGE_CALL) return;
    const uint64_t serial = message->serial;
    serve(message->entry, words);
    Send(DONKY_MESSAGE_RETURN, 0, serial, *words);
  }
}

}  // namespace

long AskMonitor(long number, donky_words* words) {
  Send(DONKY_MESSAGE_SYSCALL, static_cast<uint32_t>(number), 0, *words);
  Copy(words, bridge->message.words);
  memory_used = words->word[5];
  return static_cast<long>(words->word[0]);
}

uint64_t Token() { return token; }
uint64_t Gate() { return gate; }

void Say(const char* text, size_t size) {
  for (size_t i = 0; i < size; ++i) {
    if (said == DONKY_LAST_WORDS_SIZE) return;
    bridge->last_words[said++] = text[i];
  }
}

extern "C" {

[[noreturn]] void donky_boot(uint64_t first_token, donky_bridge* own_bridge) {
  token = first_token;
  bridge = own_bridge;
  const uint64_t* word = bridge->message.words.word;
  boot_serial = bridge->message.serial;
  gate = word[DONKY_BOOT_GATE];
  memory_limit = word[DONKY_BOOT_MEMORY_LIMIT];
  random_bytes[0] = word[DONKY_BOOT_RANDOM];
  random_bytes[1] = word[DONKY_BOOT_RANDOM + 1];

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

void donky_serve(donky_entry_fn serve_entry) {
  serve = serve_entry;
  donky_words words{};
  words.word[DONKY_BOOT_VERSION] = DONKY_ABI_VERSION;
  Send(DONKY_MESSAGE_RETURN, 0, boot_serial, words);
  AwaitReturn(&words);
  __builtin_trap();
}

void donky_call_host(uint32_t entry, donky_words* words) {
  Send(DONKY_MESSAGE_CALL, entry, 0, *words);
  AwaitReturn(words);
}

uint8_t* donky_bridge_data() { return bridge->data; }
size_t donky_memory_used() { return memory_used; }
size_t donky_memory_limit() { return memory_limit; }

}  // extern "C"
}  // namespace donky::guest
