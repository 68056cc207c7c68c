#include "engine/requests.h"

#include <algorithm>

#include "engine/callers.h"
#include "engine/calls.h"
#include "engine/collect.h"
#include "engine/compile.h"
#include "engine/debugger/debugger.h"
#include "engine/define.h"
#include "engine/handles/handles.h"
#include "engine/jobs.h"
#include "engine/parts.h"
#include "engine/reader.h"
#include "engine/repl/repl.h"
#include "engine/shared-buffer.h"
#include "engine/stop.h"
#include "engine/warm-up.h"
#include "engine/workers.h"

namespace donky {
namespace {

MaybeValue Eval(Value text, Value details) {
  Source source;
  if (!Read(text, &source.text) ||
      !ReadElements(details, &source.name, &source.cache, &source.offsets)) {
    return {};
  }
  return repl::BeforeScript() ? RunScript(source) : MaybeValue();
}

MaybeValue Run(Request& request) {
  const uint16_t kind = request.frame.kind;
  if (kind == protocol::kCall) {
    std::string name;
    Arguments arguments;
    if (!DecodeCall(request.message, &name, &arguments)) return {};
    request.storage = {};
    return CallByName(name, arguments.span());
  }
  Value first;
  Value second;
  if (!Decode(request.message, &first, &second)) return {};
  request.storage = {};
  if (kind == protocol::kDefine) return Define(first, second);
  if (kind == protocol::kEval) return Eval(first, second);
  if (kind == protocol::kShare)
    return ShareRegion(request.frame.argument, first, second);
  String name;
  List<v8::Value> arguments;
  if (!Read(first, &name) || !Read(second, &arguments)) return {};
  if (kind == protocol::kLoad) return CallPart("modules", name, arguments);
  if (kind == protocol::kWarmUp) return warm_up::TakeStep(name, arguments);
  if (kind == protocol::kUseHandle) return CallPart("handles", name, arguments);
  handles::Disable();
  return CallPart("isolate", name, arguments);
}

}  // namespace

Message BeginCall(Request&& request) {
  const uint16_t kind = request.frame.kind;
  if (kind == protocol::kStopWorkers) {
    debugger::Forget();
    if (request.frame.argument != 0) {
      CompileForClones();
      CollectForClones();
    }
    workers::Rest();
    return EncodeTag(protocol::kReturned);
  }
  if (kind == protocol::kInspect) {
    debugger::Serve(request.frame.argument);
    RunJobs();
    return Stopping() ? Message() : EncodeTag(protocol::kReturned);
  }
  const auto delivery =
      static_cast<Delivery>(std::min<uint64_t>(request.frame.argument, 2));
  Value value;
  bool returned = false;
  {
    const v8::TryCatch caught(v8::Isolate::GetCurrent());
    returned = Run(request).ToLocal(&value);
    if (!returned) value = caught.Exception();
  }
  if (Stopping()) return {};
  // A snapshot's jobs, such as finalizers, wait for a call that has a deadline.
  if (kind == protocol::kDefine || kind == protocol::kWarmUp) {
    return returned ? EncodeReturned(value) : EncodeThrown(value);
  }
  v8::Local<v8::Promise> promise;
  const bool promised = returned && Is(value, &promise);
  if (promised) MarkAsHandled(promise);
  RunJobs();
  handles::ExchangeAfterJobs();
  if (Stopping()) return {};
  if (promised && promise->State() == v8::Promise::kPending) {
    AwaitResult(Turn::Call(), promise, delivery);
    return {};
  }
  Message outcome = !returned  ? EncodeThrown(value)
                    : promised ? EncodeSettled(promise, delivery)
                               : EncodeReturned(value, delivery);
  // A getter of the result may have queued some.
  if (value->IsObject()) RunJobs();
  return outcome;
}

}  // namespace donky
