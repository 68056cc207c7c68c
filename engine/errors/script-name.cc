#include "engine/errors/script-name.h"

#include <vector>

// V8's public API gives a frame's or a message's sourceURL in place of its
// name. These are in its src/debug/debug-interface.h.
namespace v8::debug {

class Script {
 public:
  int Id() const;
  MaybeLocal<String> Name() const;
};

void GetLoadedScripts(Isolate* isolate, std::vector<Global<Script>>& scripts);

}  // namespace v8::debug

namespace donky {
namespace {

int last_id = 0;
std::string last_name;

}  // namespace

String CompiledNameOf(int script_id) {
  if (script_id == last_id) return Text(last_name);
  v8::Isolate* isolate = v8::Isolate::GetCurrent();
  std::vector<v8::Global<v8::debug::Script>> scripts;
  v8::debug::GetLoadedScripts(isolate, scripts);
  last_id = script_id;
  last_name.clear();
  for (const auto& each : scripts) {
    const v8::HandleScope handles(isolate);
    const v8::Local<v8::debug::Script> script = each.Get(isolate);
    if (script->Id() != script_id) continue;
    String name;
    if (script->Name().ToLocal(&name)) last_name = Utf8(name);
    break;
  }
  return Text(last_name);
}

}  // namespace donky
