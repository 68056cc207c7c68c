#include "engine/preload.h"

#include "engine/callers.h"
#include "engine/collect.h"
#include "engine/compile.h"
#include "engine/jobs.h"
#include "engine/parts.h"
#include "engine/process.h"
#include "engine/reader.h"
#include "engine/turn.h"
#include "protocol/frame.h"

namespace donky {
namespace {

bool IsForSite(uint32_t argument) {
  return (argument & (protocol::kPreload | protocol::kPreloadNode)) ==
         protocol::kPreloadNode;
}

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

// An export of runtime/site-warm-up.ts, as a message would bring it.
Value SampleValue(std::string_view name) {
  const Message message =
      EncodeReturned(ExportOf("site-warm-up", Text(name)).ToLocalChecked());
  Value tag;
  Value copy;
  if (!Decode(BytesOf(message), &tag, &copy)) abort();
  return copy;
}

// Does all that the host will ask of a new site, up to its first responses.
void ServeSample(int times) {
  for (int i = 0; i < times; ++i) {
    const v8::HandleScope handles(v8::Isolate::GetCurrent());
    const Turn turn(0);
    v8::Local<v8::Object> settings;
    if (!Is(SampleValue("settings"), &settings) ||
        !process::Configure(settings))
      abort();
    Value entry = SampleValue("entry");
    const Value served =
        CallPart("site-warm-up", Text("serveSample"), {&entry, 1})
            .ToLocalChecked();
    RunJobs();
    v8::Local<v8::Promise> promise;
    if (!Is(served, &promise) || promise->State() != v8::Promise::kFulfilled)
      abort();
  }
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

// A server has thousands of sites that get a request now and then. Optimising
// the runtime's functions after a few dozen would add half to the memory of
// each. A busy site or a long loop still gets there in a moment. Fresh sites,
// which have no thread, are optimised before they are saved or not at all.
const char* ImageFlags(uint32_t argument) {
  return IsForSite(argument) && argument >= protocol::kPerThread
             ? " --invocation-count-for-maglev=2500"
             : "";
}

void Preload(Platform* platform, uint32_t argument) {
  const bool with_node = (argument & protocol::kPreloadNode) != 0;
  const bool for_site = IsForSite(argument);
  if (!with_node && (argument & protocol::kPreload) == 0) return;
  v8::Isolate* isolate = v8::Isolate::GetCurrent();
  {
    const v8::HandleScope handles(isolate);
    // Not the private parts, which are large and seldom used.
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
  if (for_site) {
    // Enough for V8 to give that code feedback and compile it, which a clone
    // would do in pages of its own. More would leave functions that each clone
    // soon optimises.
    ServeSample(12);
    CompileForClones();
  }
  settle();
  CollectForClones();
  // The collection has emptied inline caches.
  if (for_site) {
    ServeSample(1);
    // An optimising compiler's job ends in a task after the next script.
    settle();
  }
  settle();
}

}  // namespace donky
