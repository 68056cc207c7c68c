// Carries out the host's commands: in a turn of their own, in an interrupt of a
// running script, or while a script is paused.
#include "engine/debugger/debugger.h"

#include <atomic>
#include <tuple>

#include "allocators/budget.h"
#include "donky/guest.h"
#include "engine/built-ins.h"
#include "engine/debugger/heap-snapshot.h"
#include "engine/debugger/inspector.h"
#include "engine/debugger/profiler.h"
#include "engine/reader.h"
#include "engine/stop.h"
#include "protocol/inspector.h"

namespace donky::debugger {
namespace {

v8::Isolate* target = nullptr;
v8::Eternal<v8::Context> tenant_context;
Inspector* inspector = nullptr;
// Whether the isolated-vm layer chooses the contexts that clients see.
bool has_guests = false;

std::atomic<bool> has_commands = false;
// The innermost command in progress.
const Command* current = nullptr;
// It has been stopped, and the turn that it is in has not.
const Command* aborted = nullptr;

void CarryOut(const Command& command);
void OnSignal(int signal);
void Handle(int signal);

// The inspector runs scripts of its own, and is not ready for a command then.
bool InspectorIsBusy() {
  return current != nullptr && current->kind != "evaluate";
}

// What a script has logged must not take the memory that it needs. When an
// allocation is refused, V8 collects garbage and tries again.
void BeforeCollection(v8::Isolate* /*isolate*/, v8::GCType /*type*/,
                      v8::GCCallbackFlags /*flags*/) {
  if (InspectorIsBusy()) return;
  const bool has_room = HasRoomFor(donky_memory_limit() / 4);
  if (TakeRefusal() || !has_room) inspector->DiscardConsole();
}

Inspector& TheInspector() {
  if (inspector != nullptr) return *inspector;
  inspector = new Inspector(CarryOut);
  TakeRefusal();  // It is out of date.
  target->AddGCPrologueCallback(
      BeforeCollection, static_cast<v8::GCType>(v8::kGCTypeScavenge |
                                                v8::kGCTypeMarkSweepCompact));
  if (!has_guests) inspector->AddContext(tenant_context.Get(target));
  return *inspector;
}

void Perform(const Command& command) {
  const auto& [kind, session, text] = command;
  if (kind == "hideContext") {
    has_guests = true;
  } else if (kind == "connect") {
    TheInspector().Connect(session, text);
  } else if (kind == "disconnect") {
    if (inspector != nullptr) inspector->Disconnect(session);
    DropProfile(session);
  } else if (kind == "dispatch" || kind == "evaluate") {
    TheInspector().Dispatch(session, text);
  } else if (kind == "breakOnStart") {
    TheInspector().BreakOnStart(session);
  } else if (kind == "takeHeapSnapshot") {
    TakeHeapSnapshot(command);
  } else if (kind == "startProfile") {
    Handle(protocol::kSampleSignal);
    StartProfile(session, strtol(text.c_str(), nullptr, 10));
  } else if (kind == "stopProfile") {
    StopProfile(command, TheInspector().base_url());
  }
}

void CarryOut(const Command& command) {
  if (command.kind == "abort") {
    if (current == nullptr) return;
    aborted = current;
    BeginStop();
    return;
  }
  {
    const v8::HandleScope handles(target);
    const Command* outer = std::exchange(current, &command);
    Perform(command);
    current = outer;
  }
  // An interrupt may have come at the wrong time.
  if (has_commands) OnSignal(protocol::kCommandSignal);
  if (aborted != &command) return;
  aborted = nullptr;
  EndStop();
  Flush();
}

void OnInterrupt(v8::Isolate* /*isolate*/, void* /*data*/) {
  TakeSamples();
  if (!has_commands || InspectorIsBusy()) return;
  // The answer would overwrite the message.
  if (IsDecoding()) {
    target->RequestInterruptFromSignalHandler(OnInterrupt);
    return;
  }
  has_commands = false;
  while (const auto command = AskForCommand("interrupt")) CarryOut(*command);
}

void OnSignal(int signal) {
  if (signal == protocol::kCommandSignal) {
    has_commands = true;
  } else if (!NoteTick()) {
    return;
  }
  // V8 keeps one callback, and a stop's matters more.
  if (!Stopping()) target->RequestInterruptFromSignalHandler(OnInterrupt);
}

void Handle(int signal) {
  struct sigaction action = {};
  action.sa_handler = OnSignal;
  sigaction(signal, &action, nullptr);
}

}  // namespace

// Our patch to V8 calls this. What an evaluation throws is the client's answer.
extern "C" bool v8_embedder_only_reports() {
  return current == nullptr || current->kind != "evaluate";
}

void Install() {
  target = v8::Isolate::GetCurrent();
  tenant_context.Set(target, CurrentContext());
  // A client may first attach while a script is spinning.
  Handle(protocol::kCommandSignal);
}

void Serve(uint64_t command) {
  Flush();
  if (const auto taken = AskForCommand("take", static_cast<uint32_t>(command)))
    CarryOut(*taken);
  if (inspector != nullptr && !has_guests && !inspector->HasSessions())
    Forget();
}

void Forget() {
  if (inspector == nullptr) return;
  DropProfiles();
  const v8::HandleScope handles(target);
  inspector->Rest();
  DropUnsent();
}

void SetLinking(bool linking) {
  if (inspector != nullptr) inspector->SetLinking(linking);
}

void ShowUncaught(Value thrown) {
  if (inspector != nullptr && inspector->HasSessions() && !Stopping())
    inspector->ShowUncaught(thrown);
}

void ShowInConsole(String method, v8::Local<v8::Array> values) {
  if (inspector == nullptr || !inspector->HasSessions()) return;
  const v8::Local<v8::Context> context = CurrentContext();
  v8::TryCatch caught(target);
  // This is V8's own console, which no script has seen.
  v8::Local<v8::Object> console;
  v8::Local<v8::Function> function;
  List<v8::Value> arguments;
  if (Read(built_ins::Globals()->Get(context, Text("console")), &console) &&
      Read(console->Get(context, method), &function) &&
      Read(values, &arguments)) {
    std::ignore = function->Call(
        context, console, static_cast<int>(arguments.size()), arguments.data());
  }
  if (caught.HasTerminated()) caught.ReThrow();
}

void ShowContext(v8::Local<v8::Object> global) {
  v8::Local<v8::Context> context;
  if (!global->GetCreationContext(target).ToLocal(&context)) return;
  has_guests = true;
  TheInspector().AddContext(context);
}

}  // namespace donky::debugger
