#include "engine/dropped.h"

#include <map>
#include <tuple>
#include <utility>
#include <vector>

#include "engine/jobs.h"
#include "engine/reader.h"
#include "engine/settlers.h"
#include "engine/stop.h"

namespace donky {
namespace {

using Functions = std::vector<v8::Global<v8::Function>>;

// A clean-up turn would have no time for more.
constexpr size_t kMaxCallbacks = 1024;

std::vector<v8::Global<v8::Promise::Resolver>> resolvers;
Functions callbacks;
Functions due_hooks;

double last_hook = 0;
std::map<std::pair<CallId, double>, v8::Global<v8::Function>> hooks;
std::map<double, CallId> hook_owners;

}  // namespace

void AddOrphan(v8::Global<v8::Promise::Resolver> resolver) {
  resolvers.push_back(std::move(resolver));
}

void AddOrphan(v8::Global<v8::Function> callback) {
  if (callbacks.size() < kMaxCallbacks)
    callbacks.push_back(std::move(callback));
}

bool HasOrphans() {
  return !resolvers.empty() || !callbacks.empty() || !due_hooks.empty();
}

double WhenDropped(v8::Local<v8::Function> hook) {
  Turn::StartWork();
  const CallId call = hook_owners[++last_hook] = Turn::Owner();
  hooks[{call, last_hook}].Reset(v8::Isolate::GetCurrent(), hook);
  return last_hook;
}

void ForgetDropped(double id) {
  if (const auto owner = hook_owners.extract(id))
    hooks.erase({owner.mapped(), id});
}

void EndHooks(CallId call, bool dropped) {
  for (auto hook = hooks.lower_bound({call, 0});
       hook != hooks.end() && hook->first.first == call;
       hook = hooks.erase(hook)) {
    hook_owners.erase(hook->first.second);
    if (dropped) due_hooks.push_back(std::move(hook->second));
  }
}

void RejectOrphans() {
  v8::Isolate* isolate = v8::Isolate::GetCurrent();
  const v8::Local<v8::Context> context = CurrentContext();
  // If this turn is stopped, the rest get no other.
  const Functions timers = std::exchange(callbacks, {});
  const v8::TryCatch ignored(isolate);
  Value error = DroppedError();
  for (const auto& hook : std::exchange(due_hooks, {})) {
    if (Stopping()) break;
    std::ignore =
        hook.Get(isolate)->Call(context, v8::Undefined(isolate), 1, &error);
  }
  for (const auto& resolver : std::exchange(resolvers, {})) {
    if (Stopping()) break;
    const v8::HandleScope handles(isolate);
    std::ignore = resolver.Get(isolate)->Reject(context, error);
  }
  RunJobs();
  for (const auto& callback : timers) {
    if (Stopping()) break;
    const v8::HandleScope handles(isolate);
    Turn::Claim();
    RejectWhatItSettles(callback.Get(isolate), error);
    RunJobs();
  }
}

Value DroppedError() {
  const Value error =
      v8::Exception::Error(Text("The call that started this work has ended."));
  if (v8::Local<v8::Object> object; Is(error, &object)) {
    std::ignore = object->DefineOwnProperty(CurrentContext(), Text("name"),
                                            Text("AbortError"), v8::DontEnum);
  }
  return error;
}

}  // namespace donky
