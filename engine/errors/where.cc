#include "engine/errors/where.h"

#include "engine/errors/awaits.h"
#include "engine/errors/stacks.h"
#include "engine/stop.h"

namespace donky {
namespace {

namespace sites = v8::call_sites;

constexpr int kFrames = 10;
constexpr size_t kSearchBytes = size_t{192} * 1024;
// V8 parses a function again to find a frame's position.
constexpr size_t kBytesToParseCharacter = 16;

// The frames that the latest stop unwound. V8 may not allocate at that moment,
// and the tenant may be full, so their space is there from the start.
v8::Global<v8::FixedArray> unwound;
// Whose they are, or 0, and StopCount() at the time.
CallId stopped_call = 0;
uint32_t stop_number = 0;

// V8 may end a script several times in one stop. The first is the innermost.
void BeforeTermination() {
  if (Turn::Depth() == 0 ||
      (stopped_call == Turn::Call() && stop_number == StopCount())) {
    return;
  }
  const sites::List frames = unwound.Get(v8::Isolate::GetCurrent());
  const bool found = sites::FillFromStack(frames).script_frames > 0;
  stopped_call = found ? Turn::Call() : 0;
  stop_number = StopCount();
}

}  // namespace

constexpr sites::Hooks kStackHooks{.hides = IsRuntimeScript,
                                   .rewrites = MayBeMapped,
                                   .rewrite = MappedFrame,
                                   .before_termination = BeforeTermination};

String Where(CallId call) {
  v8::Isolate* isolate = v8::Isolate::GetCurrent();
  const v8::TryCatch ignored(isolate);
  if (!CanSpare(kSearchBytes)) return Text("");
  const sites::List frames = call == stopped_call
                                 ? unwound.Get(isolate)
                                 : WaitingFrames(call, kFrames);
  if (frames.IsEmpty() ||
      !CanSpare(kBytesToParseCharacter * sites::SourceToParse(frames))) {
    return Text("");
  }
  return sites::Format(frames).FromMaybe(Text(""));
}

void ForgetStop(CallId call) {
  if (call != stopped_call) return;
  stopped_call = 0;
  sites::Clear(unwound.Get(v8::Isolate::GetCurrent()));
}

void InstallStacks() {
  unwound.Reset(v8::Isolate::GetCurrent(), sites::NewList(kFrames));
  sites::SetHooks(&kStackHooks);
}

}  // namespace donky
