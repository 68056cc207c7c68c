#include "engine/preload.h"

#include "engine/callers.h"
#include "engine/collect.h"
#include "engine/compile.h"
#include "engine/parts.h"

namespace donky {
namespace {

// The first use of many things in V8 and in the engine sets something up.
void WarmUp() {
  constexpr std::string_view kScript = R"({
    const add = ({ items }) => items.reduce((a, b) => a + b);
    ({ sum: add({ items: [1, 2] }), text: `${0.5}`, items: [{}] });
  })";
  const Message message = EncodeReturned(
      RunScript({Text("donky:preload"), Text(kScript)}).ToLocalChecked());
  Value tag;
  Value copy;
  if (!Decode(BytesOf(message), &tag, &copy)) abort();
  CallByName("Object.keys", {&copy, 1}).ToLocalChecked();
}

}  // namespace

void Rehearse() {
  const Message message = EncodeReturned(
      RunScript({Text("donky:preload"), Text("(value => ({ value }))(0)")})
          .ToLocalChecked());
  Value tag;
  Value copy;
  if (!Decode(BytesOf(message), &tag, &copy)) abort();
}

void Preload(Platform* platform, bool with_node) {
  v8::Isolate* isolate = v8::Isolate::GetCurrent();
  {
    const v8::HandleScope handles(isolate);
    // Not `performance`, whose time starts when it loads; nor the private
    // parts, which are large and seldom used.
    for (const char* part :
         {"base", "clone", "console", "crypto", "encoding", "encoding-streams",
          "events", "http", "isolate", "modules", "streams", "url"}) {
      ExportOf(part, Text("default")).ToLocalChecked();
    }
    if (with_node)
      CallPart("node-warm-up", Text("warmUp"), {}).ToLocalChecked();
  }
  // What is left to do, or to collect, each clone would do to pages of its own.
  const auto settle = [&] {
    const v8::HandleScope handles(isolate);
    while (platform->RunTask()) {
    }
    WarmUp();
  };
  settle();
  CollectForClones();
  settle();
}

}  // namespace donky
