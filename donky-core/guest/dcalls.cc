// Serving dcalls and making them, and the domain's end of donky/api.h.
#include <pthread.h>
#include <search.h>

#include <cstdio>
#include <cstdlib>

#include "donky-core/common/requests.h"
#include "donky-core/guest/runtime.h"

namespace donky {
namespace guest {
namespace {

struct Registration {
  uint32_t entry;
  donky_entry_fn serve;
};

// A tree for tsearch(). Neither changes once calls are being served.
void* registrations;
donky_entry_fn serve_others;

int Compare(const void* left, const void* right) {
  const uint32_t a = static_cast<const Registration*>(left)->entry;
  const uint32_t b = static_cast<const Registration*>(right)->entry;
  return static_cast<int>(a > b) - static_cast<int>(a < b);
}

donky_entry_fn FunctionOf(uint32_t entry) {
  if (registrations == nullptr) return serve_others;
  const Registration wanted{entry, nullptr};
  void* node = tfind(&wanted, &registrations, Compare);
  return node != nullptr ? (*static_cast<Registration**>(node))->serve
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

// Serves calls until a return comes, and returns its code.
uint32_t AwaitReturn(donky_bridge* bridge, donky_words* words) {
  const donky_message& message = bridge->message;
  Context& context = ContextOf(bridge);
  const uint16_t serial = context.serial;
  const donky_id caller = context.caller;
  for (;;) {
    context.clock.valid_cycles = 0;
    Copy(words, message.words);
    if (message.kind == DONKY_MESSAGE_RETURN) break;
    context.serial = message.serial;
    context.caller = message.peer;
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
  donky_bridge* bridge = Bridge();
  Send(bridge, kind, entry, peer, *words);
  donky_words results;
  const uint32_t code = AwaitReturn(bridge, &results);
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
  Send(bridge, DONKY_MESSAGE_RETURN, DONKY_OK, 0, words);
  AwaitReturn(bridge, &words);
  __builtin_trap();
}

extern "C" {

bool donky_dcall_register(uint32_t entry, donky_entry_fn serve) {
  auto* added = static_cast<Registration*>(malloc(sizeof(Registration)));
  if (added == nullptr) return false;
  *added = {entry, serve};
  auto** kept =
      static_cast<Registration**>(tsearch(added, &registrations, Compare));
  if (kept != nullptr) (*kept)->serve = serve;
  if (kept == nullptr || *kept != added) free(added);
  return kept != nullptr;
}

void donky_serve(donky_entry_fn others) {
  serve_others = others;
  MarkServingStack();
  ServeForEver(Bridge());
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
  return Submit(Request::kChildCreate, &words, error) ? words.word[0] : 0;
}

}  // extern "C"
}  // namespace guest

bool Submit(Request request, donky_words* words, donky_error* error) {
  return guest::Ask(DONKY_MESSAGE_REQUEST, static_cast<uint32_t>(request), 0,
                    words, error);
}

}  // namespace donky
