#include "engine/jobs.h"

#include <deque>
#include <tuple>
#include <vector>

#include "engine/reader.h"
#include "engine/stop.h"
#include "engine/turn.h"
#include "engine/uncaught.h"

namespace donky {
namespace {

Platform* tasks = nullptr;
uint64_t task_count = 0;
// The contexts keep it alive.
v8::MicrotaskQueue* microtasks = nullptr;
// Held weakly.
std::vector<v8::Global<v8::Context>> further_contexts;
// Promises that were rejected with no handler, in order, each with the async
// context in which it was.
v8::Global<v8::Map> unhandled;
// Those that got a handler after they had been reported.
std::deque<v8::Global<v8::Promise>> handled_late;

struct Tick {
  v8::Global<v8::Function> callback;
  // What V8 would carry into a promise job.
  v8::Global<v8::Data> claim;
};

std::deque<Tick> ticks;

// V8 has no way to empty a queue, but a context can be given another.
void ReplaceMicrotasks(v8::Local<v8::Context> context) {
  microtasks = v8::MicrotaskQueue::New(v8::Isolate::GetCurrent(),
                                       v8::MicrotasksPolicy::kExplicit);
  context->SetMicrotaskQueue(microtasks);
  for (const auto& further : further_contexts) {
    if (further.IsEmpty()) continue;
    further.Get(v8::Isolate::GetCurrent())->SetMicrotaskQueue(microtasks);
  }
}

// Returns whether the promise had yet to be reported.
bool Forgive(v8::Local<v8::Promise> promise) {
  return !unhandled.IsEmpty() && unhandled.Get(v8::Isolate::GetCurrent())
                                     ->Delete(CurrentContext(), promise)
                                     .FromMaybe(true);
}

void OnRejection(v8::PromiseRejectMessage event) {
  v8::Isolate* isolate = v8::Isolate::GetCurrent();
  const v8::HandleScope handles(isolate);
  if (Stopping()) return;
  const v8::TryCatch ignored(isolate);
  if (event.GetEvent() == v8::kPromiseRejectWithNoHandler) {
    if (unhandled.IsEmpty()) unhandled.Reset(isolate, v8::Map::New(isolate));
    std::ignore = unhandled.Get(isolate)->Set(
        CurrentContext(), event.GetPromise(), AsyncContext());
  } else if (event.GetEvent() == v8::kPromiseHandlerAddedAfterReject &&
             !Forgive(event.GetPromise()) && HasUncaughtHooks()) {
    handled_late.emplace_back(isolate, event.GetPromise());
  }
}

void ReportRejections() {
  v8::Isolate* isolate = v8::Isolate::GetCurrent();
  const v8::HandleScope handles(isolate);
  const v8::Local<v8::Array> pairs = unhandled.Get(isolate)->AsArray();
  unhandled.Reset();
  for (uint32_t i = 0; i < pairs->Length() && !Stopping(); i += 2) {
    const v8::HandleScope each(isolate);
    v8::Local<v8::Promise> promise;
    SetAsyncContext(ElementOf(pairs, i + 1));
    if (Is(ElementOf(pairs, i), &promise)) HandleRejection(promise);
  }
  SetAsyncContext(v8::Undefined(isolate));
}

void ReportHandledLate() {
  v8::Isolate* isolate = v8::Isolate::GetCurrent();
  const v8::HandleScope handles(isolate);
  const v8::Local<v8::Promise> promise = handled_late.front().Get(isolate);
  handled_late.pop_front();
  HandleLateHandler(promise);
}

void RunTicks() {
  v8::Isolate* isolate = v8::Isolate::GetCurrent();
  while (!ticks.empty() && !Stopping()) {
    const v8::HandleScope handles(isolate);
    const Tick tick = std::move(ticks.front());
    ticks.pop_front();
    isolate->SetContinuationPreservedEmbedderDataV2(tick.claim.Get(isolate));
    const v8::TryCatch caught(isolate);
    const MaybeValue result = tick.callback.Get(isolate)->Call(
        CurrentContext(), v8::Undefined(isolate), 0, nullptr);
    if (result.IsEmpty() && !Stopping()) HandleUncaught(caught.Exception());
  }
}

}  // namespace

void InstallJobs(v8::Local<v8::Context> context, Platform* platform) {
  v8::Isolate* isolate = v8::Isolate::GetCurrent();
  tasks = platform;
  ReplaceMicrotasks(context);
  isolate->SetPromiseRejectCallback(OnRejection);
  // For what queueMicrotask()'s and FinalizationRegistry's callbacks throw.
  isolate->AddMessageListener([](v8::Local<v8::Message>, Value thrown) {
    if (!Stopping()) HandleUncaught(thrown);
  });
}

v8::Local<v8::Context> NewContextWithJobs() {
  v8::Isolate* isolate = v8::Isolate::GetCurrent();
  const v8::Local<v8::Context> context =
      v8::Context::New(isolate, nullptr, {}, {}, {}, microtasks);
  if (context.IsEmpty()) return {};
  std::erase_if(further_contexts,
                [](const auto& further) { return further.IsEmpty(); });
  further_contexts.emplace_back(isolate, context).SetWeak();
  return context;
}

void QueueMicrotask(const CallInfo& info) {
  if (v8::Local<v8::Function> job; Is(info[0], &job)) {
    microtasks->EnqueueMicrotask(info.GetIsolate(), job);
  } else {
    ThrowTypeError("A microtask must be a function.");
  }
}

void NextTick(v8::Local<v8::Function> callback) {
  v8::Isolate* isolate = v8::Isolate::GetCurrent();
  ticks.push_back(
      {{isolate, callback},
       {isolate, isolate->GetContinuationPreservedEmbedderDataV2()}});
}

void RunJobs() {
  if (Turn::IsNested()) return;
  while (!Stopping()) {
    if (!ticks.empty()) {
      RunTicks();
      if (Stopping()) return;
    }
    microtasks->PerformCheckpoint(v8::Isolate::GetCurrent());
    if (Stopping() || !ticks.empty() || tasks->RunTask()) continue;
    // A listener, or a getter of a reason, may queue more.
    if (!handled_late.empty()) {
      ReportHandledLate();
    } else if (!unhandled.IsEmpty()) {
      ReportRejections();
    } else {
      break;
    }
  }
  ++task_count;
}

uint64_t TaskCount() { return task_count; }

void DiscardJobs() {
  ++task_count;
  v8::Isolate* isolate = v8::Isolate::GetCurrent();
  // V8 needs its tasks run, but they may call scripts or settle promises.
  do {
    isolate->CancelTerminateExecution();
    isolate->TerminateExecution();
  } while (tasks->RunTask());
  const v8::Local<v8::Context> context = CurrentContext();
  context->Exit();
  ReplaceMicrotasks(context);
  context->Enter();
  unhandled.Reset();
  handled_late.clear();
  ticks.clear();
}

double NextJobTime() { return tasks->NextTaskTime(); }

void MarkAsHandled(v8::Local<v8::Promise> promise) {
  promise->MarkAsHandled();
  Forgive(promise);
}

}  // namespace donky
