#include "engine/callers.h"

#include <algorithm>
#include <array>
#include <map>
#include <string>

namespace donky {
namespace {

constexpr size_t kMaxListed = 8;

// A call goes through compiled code, because a top-level `const` is no property
// of the global object, and so that a method gets its `this`. Each name has a
// caller for each number of arguments that it has been given.
struct Callers {
  // The variable that the name starts with, if it is one of kSloppyNames.
  std::string variable;
  std::array<v8::Global<v8::Function>, kMaxListed + 2> by_count;
};
std::map<std::string, Callers, std::less<>> callers;
auto latest = callers.end();
constexpr size_t kMaxNames = 256;

// Only sloppy code can declare these, or refer to them, and a sloppy caller
// would be visible on the stack. So a script reads the variable, and the caller
// gets the value as its `this`.
constexpr std::string_view kSloppyNames[] = {
    "implements", "interface", "let",    "package", "private",
    "protected",  "public",    "static", "yield"};

// Spreading `arguments` would use an iterator that a script can replace. So a
// few are listed, and more have an iterator of their own. For that, the last
// argument is Symbol.iterator.
constexpr std::string_view kSpread = R"(...{
  __proto__: null, all: arguments, at: 0,
  [arguments[arguments.length - 1]]() { return this; },
  next() {
    return { done: this.at === this.all.length - 1, value: this.all[this.at++] };
  },
})";

// The variable that `name` starts with, if it is one of kSloppyNames.
std::string SloppyVariableOf(std::string_view name) {
  const auto* found =
      std::ranges::find(kSloppyNames, name.substr(0, name.find('.')));
  return found == std::end(kSloppyNames) ? "" : std::string(*found);
}

MaybeValue ValueOf(const std::string& variable) {
  v8::ScriptOrigin origin(Text("donky:call"));
  v8::Local<v8::Script> script;
  if (!v8::Script::Compile(CurrentContext(), Text(variable), &origin)
           .ToLocal(&script)) {
    return {};
  }
  return script->Run(CurrentContext());
}

v8::MaybeLocal<v8::Function> NewCaller(std::string_view name, size_t count) {
  const std::string variable = SloppyVariableOf(name);
  std::string text = "'use strict';";
  text +=
      variable.empty() ? "return " : "const $" + variable + "=this;return $";
  text.append(name).append("(");
  if (count > kMaxListed) {
    text += kSpread;
  } else {
    for (size_t i = 0; i < count; ++i) {
      text += "arguments[" + std::to_string(i) + "],";
    }
  }
  v8::ScriptCompiler::Source source(Text(text + ")"),
                                    v8::ScriptOrigin(Text("donky:call")));
  return v8::ScriptCompiler::CompileFunction(CurrentContext(), &source);
}

}  // namespace

MaybeValue CallByName(std::string_view name, std::span<Value> arguments) {
  v8::Isolate* isolate = v8::Isolate::GetCurrent();
  if (latest == callers.end() || latest->first != name)
    latest = callers.find(name);
  if (latest == callers.end()) {
    if (callers.size() == kMaxNames) callers.clear();
    latest =
        callers.try_emplace(std::string(name), SloppyVariableOf(name)).first;
  }
  v8::Global<v8::Function>& kept =
      latest->second.by_count[std::min(arguments.size(), kMaxListed + 1)];
  // A nested call may clear the map.
  v8::Local<v8::Function> caller = kept.Get(isolate);
  if (caller.IsEmpty()) {
    if (!NewCaller(name, arguments.size()).ToLocal(&caller)) return {};
    kept.Reset(isolate, caller);
  }
  v8::LocalVector<v8::Value> longer(isolate);
  if (arguments.size() > kMaxListed) {
    longer.insert(longer.end(), arguments.begin(), arguments.end());
    longer.push_back(v8::Symbol::GetIterator(isolate));
    arguments = longer;
  }
  Value self = v8::Undefined(isolate);
  const std::string& variable = latest->second.variable;
  if (!variable.empty() && !ValueOf(variable).ToLocal(&self)) return {};
  return caller->Call(isolate, CurrentContext(), self,
                      static_cast<int>(arguments.size()), arguments.data());
}

}  // namespace donky
