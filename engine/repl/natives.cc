// runtime/types/repl.d.ts has the types.
#include "engine/natives.h"

#include <vector>

#include "engine/reader.h"
#include "engine/repl/repl.h"

// From V8's src/debug/debug-interface.h, which is not among its public headers.
namespace v8::debug {
void GlobalLexicalScopeNames(Local<Context> context,
                             std::vector<Global<String>>* names);
}  // namespace v8::debug

namespace donky {
namespace {

v8::Global<v8::Function> script_hook;

void SetScriptHook(v8::Local<v8::Function> hook) {
  script_hook.Reset(v8::Isolate::GetCurrent(), hook);
}

Value LexicalNames() {
  v8::Isolate* isolate = v8::Isolate::GetCurrent();
  std::vector<v8::Global<v8::String>> found;
  v8::debug::GlobalLexicalScopeNames(CurrentContext(), &found);
  List<v8::Value> names;
  for (const auto& name : found) names.push_back(name.Get(isolate));
  return v8::Array::New(isolate, names.data(), names.size());
}

constexpr NativeEntry kNatives[] = {{"beforeScript", Native<SetScriptHook>},
                                    {"lexicalNames", Native<LexicalNames>}};

}  // namespace

std::span<const NativeEntry> ReplNatives() { return kNatives; }

bool repl::BeforeScript() {
  if (script_hook.IsEmpty()) return true;
  v8::Isolate* isolate = v8::Isolate::GetCurrent();
  const MaybeValue result = script_hook.Get(isolate)->Call(
      CurrentContext(), v8::Undefined(isolate), 0, nullptr);
  if (result.IsEmpty()) return false;
  script_hook.Reset();
  return true;
}

}  // namespace donky
