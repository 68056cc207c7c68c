#include "engine/process.h"

#include "engine/globals.h"

namespace donky::process {
namespace {

v8::Global<v8::Object> settings;
v8::Global<v8::Function> exit_hook;
v8::Global<v8::Function> settings_hook;

MaybeValue Run(const v8::Global<v8::Function>& hook, Value argument) {
  v8::Isolate* isolate = v8::Isolate::GetCurrent();
  if (hook.IsEmpty()) return v8::Undefined(isolate);
  return hook.Get(isolate)->Call(CurrentContext(), v8::Undefined(isolate), 1,
                                 &argument);
}

}  // namespace

bool Configure(v8::Local<v8::Object> given) {
  if (settings.IsEmpty()) InstallGlobals(GlobalGroup::kNode);
  settings.Reset(v8::Isolate::GetCurrent(), given);
  return !Run(settings_hook, given).IsEmpty();
}

void OnSettings(v8::Local<v8::Function> hook) {
  settings_hook.Reset(v8::Isolate::GetCurrent(), hook);
}

Value Settings() {
  v8::Isolate* isolate = v8::Isolate::GetCurrent();
  if (settings.IsEmpty()) return v8::Undefined(isolate);
  return settings.Get(isolate);
}

void OnExit(v8::Local<v8::Function> hook) {
  exit_hook.Reset(v8::Isolate::GetCurrent(), hook);
}

MaybeValue RunExitHook(Value last) { return Run(exit_hook, last); }

}  // namespace donky::process
