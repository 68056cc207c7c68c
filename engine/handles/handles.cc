#include "engine/handles/handles.h"

#include <tuple>

#include "engine/parts.h"
#include "engine/stop.h"
#include "engine/turn.h"

namespace donky::handles {
namespace {

bool disabled = false;
bool has_received = false;

// The part has the last word. This keeps it from being loaded for plain data.
bool MayCross(v8::Local<v8::Object> object, bool with_functions) {
  if (has_received && IsHandle(object)) return true;
  if (object->IsFunction()) return with_functions;
  const auto key = v8::Symbol::GetAsyncIterator(v8::Isolate::GetCurrent());
  return !object->IsProxy() &&
         object->GetRealNamedPropertyAttributes(CurrentContext(), key).IsJust();
}

}  // namespace

void Disable() { disabled = true; }

bool Send(v8::Local<v8::Object> object, Sending sending, Value* description) {
  if (disabled || sending == Sending::kData) return true;
  v8::Isolate* isolate = v8::Isolate::GetCurrent();
  const bool with_functions = sending != Sending::kResult;
  if (!MayCross(object, with_functions)) return !isolate->HasPendingException();
  const bool is_result = sending != Sending::kArguments;
  const CallId call = is_result ? Turn::Call() : Turn::Owner();
  Value arguments[] = {object,
                       v8::Number::New(isolate, static_cast<double>(call)),
                       v8::Boolean::New(isolate, is_result),
                       v8::Boolean::New(isolate, with_functions)};
  Value result;
  if (!CallPart("handles", Text("send"), arguments).ToLocal(&result)) {
    return false;
  }
  if (!result->IsUndefined()) *description = result;
  return true;
}

MaybeValue Receive(Value description) {
  has_received = true;
  return CallPart("handles", Text("receive"), {&description, 1});
}

void Exchange() {
  if (Stopping() || Turn::Is(Turn::kCleanUp)) return;
  exchange_is_due = false;
  const v8::TryCatch ignored(v8::Isolate::GetCurrent());
  std::ignore = CallPart("handles", Text("exchange"), {});
}

}  // namespace donky::handles
