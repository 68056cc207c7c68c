// Serving dcalls and making them, and the domain's end of donky/api.h.
#include <pthread.h>

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <span>

#include "donky-core/common/api-functions.h"
#include "donky-core/guest/runtime.h"

namespace donky {
namespace guest {
namespace {

struct Registration {
  uint32_t entry;
  donky_entry_fn serve;
};

// In order of entry. None of these changes once calls are being served.
std::span<Registration> registrations;
donky_entry_fn serve_others;

auto PlaceOf(uint32_t entry) {
  return std::ranges::lower_bound(registrations, entry, {},
                                  &Registration::entry);
}

donky_entry_fn FunctionOf(uint32_t entry) {
  const auto place = PlaceOf(entry);
  return place != registrations.end() && place->entry == entry ? place->serve
                                                               : serve_others;
}

void Spawn(uint32_t /*entry*/, donky_words* words) {
  pthread_attr_t attributes;
  pthread_attr_init(&attributes);
  pthread_attr_setstacksize(&attributes, DONKY_STACK_SIZE);
  pthread_t thread{};
  const auto serve = [](void* /*unused*/) -> void* { ServeForEver(Bridge()); };
  words->word[0] = pthread_create(&thread, &attributes, serve, nullptr) == 0;
  pthread_attr_destroy(&attributes);
}

// Takes in the message that has come. Returns false if it is a return.
[[gnu::always_inline]] inline bool ReceiveCall(donky_bridge* bridge,
                                               donky_words* words) {
  const donky_message& message = bridge->message;
  ContextState& context = StateOf(bridge);
  const bool is_call = message.kind != DONKY_MESSAGE_RETURN;
  ExpireClock(&context.clock, is_call);
  Copy(words, message.words);
  if (!is_call) return false;
  context.serial = message.serial;
  context.caller = message.peer;
  return true;
}

// Sends a message, serves calls until its return comes, and returns the code.
uint32_t ServeUntilReturn(donky_bridge* bridge, uint16_t kind, uint32_t entry,
                          donky_id peer, donky_words* words) {
  const donky_message& message = bridge->message;
  ContextState& context = StateOf(bridge);
  const uint16_t serial = context.serial;
  const donky_id caller = context.caller;
  Send(bridge, kind, entry, peer, *words);
  while (ReceiveCall(bridge, words)) {
    const donky_entry_fn serve =
        message.kind == DONKY_MESSAGE_SPAWN ? Spawn : FunctionOf(message.entry);
    if (serve != nullptr) serve(message.entry, words);
    Send(bridge, DONKY_MESSAGE_RETURN,
         serve != nullptr ? DONKY_OK : DONKY_INVALID, 0, *words);
  }
  context.serial = serial;
  context.caller = caller;
  return message.entry;
}

const char* Describe(uint32_t code) {
  switch (code) {
    case DONKY_TIMEOUT:
      return "a time limit has passed";
    case DONKY_MEMORY_LIMIT:
      return "a memory limit has been reached";
    case DONKY_FAULT:
      return "the domain has crashed";
    case DONKY_DISPOSED:
      return "the domain has ended";
    case DONKY_LIMIT:
      return "a limit on size, depth or count has been reached";
    case DONKY_DENIED:
      return "the caller lacks the right, or nothing has that ID";
    case DONKY_INVALID:
      return "an argument is not valid";
    case DONKY_BUSY:
      return "it is in use, or waiting would deadlock";
    default:
      return "that is not supported";
  }
}

// `words` stays as it was after a failure.
bool Ask(uint16_t kind, uint32_t entry, donky_id peer, donky_words* words,
         donky_error* error) {
  donky_words results;
  Copy(&results, *words);
  const uint32_t code = ServeUntilReturn(Bridge(), kind, entry, peer, &results);
  if (code == DONKY_OK) {
    Copy(words, results);
  } else if (error != nullptr) {
    *error = {.code = static_cast<donky_code>(code)};
    snprintf(error->message, sizeof error->message, "%s", Describe(code));
  }
  return code == DONKY_OK;
}

}  // namespace

void ServeForEver(donky_bridge* bridge) {
  donky_words words{};
  words.word[DONKY_BOOT_VERSION] = DONKY_ABI_VERSION;
  ServeUntilReturn(bridge, DONKY_MESSAGE_RETURN, DONKY_OK, 0, &words);
  __builtin_trap();
}

extern "C" {

bool donky_dcall_register(uint32_t entry, donky_entry_fn serve) {
  const auto place = PlaceOf(entry);
  if (place != registrations.end() && place->entry == entry) {
    place->serve = serve;
    return true;
  }
  const ptrdiff_t index = place - registrations.begin();
  const size_t count = registrations.size();
  auto* all = static_cast<Registration*>(
      reallocarray(registrations.data(), count + 1, sizeof(Registration)));
  if (all == nullptr) return false;
  std::move_backward(all + index, all + count, all + count + 1);
  all[index] = {entry, serve};
  registrations = {all, count + 1};
  return true;
}

void donky_serve(donky_entry_fn others) {
  serve_others = others;
  MarkServingStack();
  ServeForEver(Bridge());
}

void donky_yield(uint32_t* entry, donky_words* words) {
  donky_bridge* bridge = Bridge();
  for (;;) {
    Send(bridge, DONKY_MESSAGE_RETURN, DONKY_OK, 0, *words);
    if (!ReceiveCall(bridge, words)) {
      constexpr char kReason[] = "donky_yield() from a nested dcall";
      AppendOutput(kReason, sizeof kReason - 1);
      __builtin_trap();
    }
    if (bridge->message.kind != DONKY_MESSAGE_SPAWN) break;
    Spawn(0, words);
  }
  *entry = bridge->message.entry;
}

donky_id donky_caller() { return Self().caller; }

void donky_call_host(uint32_t entry, donky_words* words) {
  Ask(DONKY_MESSAGE_CALL, entry, 0, words, nullptr);
}

bool donky_dcall(donky_id callee, uint32_t entry, donky_words* words,
                 donky_error* error) {
  // No domain has either ID, and 0 would mean donky_call_host().
  return Ask(DONKY_MESSAGE_CALL, entry, callee != 0 ? callee : UINT64_MAX,
             words, error);
}

donky_id donky_child_create(donky_id image, uint64_t memory_limit,
                            donky_error* error) {
  donky_words words{{image, memory_limit}};
  return Submit(ApiFunction::kChildCreate, &words, error) ? words.word[0] : 0;
}

}  // extern "C"
}  // namespace guest

bool Submit(ApiFunction function, donky_words* words, donky_error* error) {
  return guest::Ask(DONKY_MESSAGE_REQUEST, static_cast<uint32_t>(function), 0,
                    words, error);
}

}  // namespace donky
