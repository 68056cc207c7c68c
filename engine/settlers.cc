#include "engine/settlers.h"

#include <cctype>
#include <tuple>

#include "engine/reader.h"
#include "engine/stop.h"

// The start of a class in V8's src/debug/debug-interface.h, which is not among
// its public headers. node-addon/test/dropped.test.mjs fails if it changes.
namespace v8::debug {

class ScopeIterator {
 public:
  enum ScopeType : int {
    kClosure = 3,
    kCatch = 4,
    kBlock = 5
  };  // NOLINT(performance-enum-size)

  static std::unique_ptr<ScopeIterator> CreateForFunction(
      Isolate* isolate, Local<Function> function);

  virtual ~ScopeIterator() = default;
  virtual bool Done() = 0;
  virtual void Advance() = 0;
  virtual ScopeType GetType() = 0;
  virtual Local<Object> GetObject() = 0;
};

}  // namespace v8::debug

namespace donky {
namespace {

using Function = v8::Local<v8::Function>;
using v8::debug::ScopeIterator;

// V8 gives a script no other function that is native, has no name and takes
// one argument.
bool IsSettler(Value value, Function* settler) {
  Value length;
  String name;
  return !value->IsProxy() && Is(value, settler) &&
         (*settler)->ScriptId() == v8::UnboundScript::kNoScriptId &&
         (*settler)->GetBoundFunction()->IsUndefined() &&
         Is((*settler)->GetName(), &name) && name->Length() == 0 &&
         (*settler)->Get(CurrentContext(), Text("length")).ToLocal(&length) &&
         length->StrictEquals(v8::Integer::New(v8::Isolate::GetCurrent(), 1));
}

bool HasWord(std::string_view text, std::string_view word) {
  const auto joins = [&](size_t at) {
    return at < text.size() &&
           (isalnum(static_cast<unsigned char>(text[at])) != 0 ||
            text[at] == '_' || text[at] == '$');
  };
  for (size_t at = text.find(word); at != text.npos;
       at = text.find(word, at + 1)) {
    if (!joins(at - 1) && !joins(at + word.size())) return true;
  }
  return false;
}

void ThrowData(const CallInfo& info) {
  info.GetIsolate()->ThrowException(info.Data());
}

// `reject` takes the error as it is, and `resolve` finds that its `then`
// throws.
void Reject(Function settler, Value error) {
  const v8::Local<v8::Context> context = CurrentContext();
  v8::Local<v8::Object> object;
  Function then;
  if (!Is(error, &object) || !NewFunction(ThrowData, error).ToLocal(&then) ||
      object->CreateDataProperty(context, Text("then"), then).IsNothing()) {
    return;
  }
  std::ignore = settler->Call(context, v8::Undefined(v8::Isolate::GetCurrent()),
                              1, &error);
  if (!Stopping()) std::ignore = object->Delete(context, Text("then"));
}

}  // namespace

void RejectWhatItSettles(Function callback, Value error) {
  const v8::Local<v8::Context> context = CurrentContext();
  // Node's timers bind their callbacks.
  for (Function target; Is(callback->GetBoundFunction(), &target);) {
    callback = target;
  }
  Function settler;
  if (IsSettler(callback, &settler)) {
    Reject(settler, error);
    return;
  }
  String text;
  if (callback->IsProxy() ||
      callback->ScriptId() == v8::UnboundScript::kNoScriptId || Stopping() ||
      !callback->FunctionProtoToString(context).ToLocal(&text)) {
    return;
  }
  const std::string source = Utf8(text);
  for (const auto scopes = ScopeIterator::CreateForFunction(
           v8::Isolate::GetCurrent(), callback);
       scopes != nullptr && !scopes->Done() && !Stopping(); scopes->Advance()) {
    if (scopes->GetType() < ScopeIterator::kClosure ||
        scopes->GetType() > ScopeIterator::kBlock)
      continue;
    const v8::Local<v8::Object> variables = scopes->GetObject();
    v8::Local<v8::Array> names;
    if (!variables->GetOwnPropertyNames(context).ToLocal(&names)) return;
    for (uint32_t i = 0; i < names->Length() && !Stopping(); ++i) {
      String name;
      Value value;
      if (Is(ElementOf(names, i), &name) &&
          variables->Get(context, name).ToLocal(&value) &&
          IsSettler(value, &settler) && HasWord(source, Utf8(name))) {
        Reject(settler, error);
      }
    }
  }
}

}  // namespace donky
