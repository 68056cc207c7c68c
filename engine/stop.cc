#include "engine/stop.h"

#include <atomic>
#include <csignal>
#include <tuple>

#include "engine/values.h"

namespace donky {
namespace {

v8::Isolate* target = nullptr;
std::atomic<bool> stopping = false;
uint32_t stop_count = 0;

void OnDeadline(int /*signal*/) { BeginStop(); }

void OnPoll(int /*signal*/) {
  donky_words words{};
  donky_call_host(0, &words);
}

void Handle(int signal, void (*handler)(int)) {
  struct sigaction action = {};
  action.sa_handler = handler;
  sigaction(signal, &action, nullptr);
}

}  // namespace

void InstallSignalHandlers(v8::Isolate* isolate) {
  target = isolate;
  Handle(SIGALRM, OnDeadline);
  Handle(protocol::kPollSignal, OnPoll);
}

bool Stopping() { return stopping.load(std::memory_order_relaxed); }

void BeginStop() {
  stopping = true;
  target->TerminateExecutionFromSignalHandler();
}

void StopScript() {
  stopping = true;
  if (target->IsExecutionTerminating()) return;
  // V8 looks for a termination whenever it enters a function.
  v8::ScriptOrigin origin(Text("donky:stop"));
  v8::Local<v8::Script> script;
  const bool compiled =
      v8::Script::Compile(CurrentContext(), Text("(() => {})()"), &origin)
          .ToLocal(&script);
  if (!compiled) return;
  target->TerminateExecution();
  std::ignore = script->Run(CurrentContext());
}

uint32_t StopCount() { return stop_count; }

void EndStop() {
  ++stop_count;
  stopping = false;
  target->CancelTerminateExecution();
}

}  // namespace donky
