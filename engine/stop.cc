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

// TerminateExecution() takes a recursive mutex. In a signal handler that would
// deadlock, or let it into the middle of another update of the same flags. So
// while the interrupted code holds any such mutex, the last unlock calls it.
thread_local volatile int mutexes_held = 0;
thread_local volatile bool deferred = false;

void OnDeadline(int /*signal*/) {
  stopping = true;
  if (mutexes_held == 0) {
    target->TerminateExecution();
  } else {
    deferred = true;
  }
}

void OnPoll(int /*signal*/) {
  donky_words words{};
  donky_call_host(protocol::kPoll, &words);
}

void Handle(int signal, void (*handler)(int)) {
  struct sigaction action = {};
  action.sa_handler = handler;
  sigaction(signal, &action, nullptr);
}

void Hold() { mutexes_held = mutexes_held + 1; }

void Release() {
  mutexes_held = mutexes_held - 1;
  if (mutexes_held != 0 || !deferred) return;
  deferred = false;
  target->TerminateExecution();
}

}  // namespace

void InstallSignalHandlers(v8::Isolate* isolate) {
  target = isolate;
  Handle(SIGALRM, OnDeadline);
  Handle(protocol::kPollSignal, OnPoll);
}

bool Stopping() { return stopping.load(std::memory_order_relaxed); }

void StopScript() {
  stopping = true;
  if (target->IsExecutionTerminating()) return;
  // V8 looks for a termination whenever it enters a function.
  v8::Local<v8::Script> script;
  const bool compiled =
      v8::Script::Compile(CurrentContext(), Text("(() => {})()"))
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

// The linker sends the methods of v8::base::RecursiveMutex here.
// NOLINTBEGIN(bugprone-reserved-identifier): the linker chooses these names.
extern "C" {

void __real__ZN2v84base14RecursiveMutex4LockEv(void* mutex);
void __wrap__ZN2v84base14RecursiveMutex4LockEv(void* mutex) {
  Hold();
  __real__ZN2v84base14RecursiveMutex4LockEv(mutex);
}

bool __real__ZN2v84base14RecursiveMutex7TryLockEv(void* mutex);
bool __wrap__ZN2v84base14RecursiveMutex7TryLockEv(void* mutex) {
  Hold();
  const bool locked = __real__ZN2v84base14RecursiveMutex7TryLockEv(mutex);
  if (!locked) Release();
  return locked;
}

void __real__ZN2v84base14RecursiveMutex6UnlockEv(void* mutex);
void __wrap__ZN2v84base14RecursiveMutex6UnlockEv(void* mutex) {
  __real__ZN2v84base14RecursiveMutex6UnlockEv(mutex);
  Release();
}

}  // extern "C"
// NOLINTEND(bugprone-reserved-identifier)

}  // namespace donky
