#include "engine/uncaught.h"

#include <vector>

#include "engine/debugger/debugger.h"
#include "engine/host.h"
#include "engine/stop.h"
#include "engine/turn.h"

namespace donky {
namespace {

std::vector<v8::Global<v8::Function>> hooks;
// What a listener throws goes straight to the host, or it would never end.
bool in_hook = false;

// Returns whether the host need not hear of it.
bool RunHooks(std::string_view kind, Value value, Value promise) {
  if (in_hook || Turn::Is(Turn::kCleanUp)) return false;
  v8::Isolate* isolate = v8::Isolate::GetCurrent();
  const v8::HandleScope handles(isolate);
  Value arguments[] = {Text(kind), value, promise};
  bool handled = false;
  in_hook = true;
  // NOLINTNEXTLINE(modernize-loop-convert): a hook may add another.
  for (size_t i = 0; i < hooks.size() && !handled && !Stopping(); ++i) {
    const v8::TryCatch caught(isolate);
    Value result;
    if (hooks[i]
            .Get(isolate)
            ->Call(CurrentContext(), v8::Undefined(isolate), 3, arguments)
            .ToLocal(&result)) {
      handled = result->IsTrue();
    } else if (!Stopping()) {
      ReportUncaught(caught.Exception());
    }
  }
  in_hook = false;
  return handled || Stopping();
}

}  // namespace

void OnUncaught(v8::Local<v8::Function> hook) {
  hooks.emplace_back(v8::Isolate::GetCurrent(), hook);
}

bool HasUncaughtHooks() { return !hooks.empty(); }

bool OfferUncaught(Value thrown) {
  const bool handled =
      RunHooks("error", thrown, v8::Undefined(v8::Isolate::GetCurrent()));
  if (!handled) debugger::ShowUncaught(thrown);
  return handled;
}

void HandleUncaught(Value thrown) {
  if (!OfferUncaught(thrown)) ReportUncaught(thrown);
}

void HandleRejection(v8::Local<v8::Promise> promise) {
  if (!RunHooks("rejection", promise->Result(), promise)) {
    debugger::ShowUncaught(promise->Result());
    ReportUncaught(promise->Result());
  }
}

void HandleLateHandler(v8::Local<v8::Promise> promise) {
  RunHooks("handled", promise->Result(), promise);
}

}  // namespace donky
