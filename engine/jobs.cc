#include "engine/jobs.h"

#include <tuple>
#include <vector>

#include "engine/host.h"
#include "engine/reader.h"
#include "engine/stop.h"

namespace donky {
namespace {

Platform* tasks = nullptr;
// The contexts keep it alive.
v8::MicrotaskQueue* microtasks = nullptr;
// Held weakly.
std::vector<v8::Global<v8::Context>> further_contexts;
// Promises that were rejected with no handler, in order.
v8::Global<v8::Set> unhandled;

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

void Forgive(v8::Local<v8::Promise> promise) {
  if (unhandled.IsEmpty()) return;
  std::ignore = unhandled.Get(v8::Isolate::GetCurrent())
                    ->Delete(CurrentContext(), promise);
}

void OnRejection(v8::PromiseRejectMessage event) {
  v8::Isolate* isolate = v8::Isolate::GetCurrent();
  const v8::HandleScope handles(isolate);
  if (Stopping()) return;
  const v8::TryCatch ignored(isolate);
  if (event.GetEvent() == v8::kPromiseRejectWithNoHandler) {
    if (unhandled.IsEmpty()) unhandled.Reset(isolate, v8::Set::New(isolate));
    std::ignore =
        unhandled.Get(isolate)->Add(CurrentContext(), event.GetPromise());
  } else if (event.GetEvent() == v8::kPromiseHandlerAddedAfterReject) {
    Forgive(event.GetPromise());
  }
}

void ReportRejections() {
  v8::Isolate* isolate = v8::Isolate::GetCurrent();
  const v8::HandleScope handles(isolate);
  const v8::Local<v8::Array> promises = unhandled.Get(isolate)->AsArray();
  unhandled.Reset();
  for (uint32_t i = 0; i < promises->Length() && !Stopping(); ++i) {
    const v8::HandleScope each(isolate);
    v8::Local<v8::Promise> promise;
    if (Is(ElementOf(promises, i), &promise)) ReportUncaught(promise->Result());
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
    if (!Stopping()) ReportUncaught(thrown);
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

void RunJobs() {
  if (Turn::IsNested()) return;
  while (!Stopping()) {
    microtasks->PerformCheckpoint(v8::Isolate::GetCurrent());
    if (Stopping() || tasks->RunTask()) continue;
    if (unhandled.IsEmpty()) return;
    // A getter of a reason may queue more.
    ReportRejections();
  }
}

void DiscardJobs() {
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
}

double NextJobTime() { return tasks->NextTaskTime(); }

void MarkAsHandled(v8::Local<v8::Promise> promise) {
  promise->MarkAsHandled();
  Forgive(promise);
}

}  // namespace donky
