#include "engine/debugger/profiler.h"

#include <atomic>
#include <map>
#include <vector>

#include "engine/debugger/profile.h"
#include "engine/turn.h"
#include "engine/values.h"
#include "v8-profiler.h"

// A script can start V8's own profiler with console.profile(), which would end
// the tenant. The linker sends that here.
// NOLINTBEGIN(*-reserved-identifier,readability-identifier-naming)
extern "C" v8::CpuProfilingStatus
__wrap__ZN2v811CpuProfiler14StartProfilingENS_5LocalINS_6StringEEENS_19CpuProfilingOptionsENSt3__110unique_ptrINS_24DiscardedSamplesDelegateENS5_14default_deleteIS7_EEEE() {
  return v8::CpuProfilingStatus::kErrorTooManyProfilers;
}
// NOLINTEND(*-reserved-identifier,readability-identifier-naming)

namespace donky::debugger {
namespace {

constexpr int kMaxFrames = 255;
constexpr size_t kMaxNameLength = 1024;

struct Tick {
  int64_t time_us;
  // Empty between turns.
  std::optional<uint32_t> turn;
  bool collecting;
};

std::optional<uint32_t> CurrentTurn() {
  if (Turn::Depth() == 0) return std::nullopt;
  return Shared().turn_count.load(std::memory_order_relaxed);
}

// The signal's handler writes it, on the thread that reads it.
struct Ticks {
  std::array<Tick, 1024> ring;
  std::atomic<size_t> written = 0;
  std::atomic<size_t> read = 0;
};

std::map<uint32_t, Profile> profiles;
// Never freed, because of the handler.
Ticks* ticks = nullptr;
std::atomic<bool> profiling = false;
std::atomic<bool> collecting = false;

std::string NameOf(String text) {
  return text.IsEmpty() ? "" : Utf8(text).substr(0, kMaxNameLength);
}

// The outermost frame comes first. `line` is where the innermost is.
std::vector<Frame> CurrentStack(int* line) {
  v8::Isolate* isolate = v8::Isolate::GetCurrent();
  const v8::HandleScope handles(isolate);
  const auto trace = v8::StackTrace::CurrentStackTrace(isolate, kMaxFrames);
  // Only this tells where a function begins, and it leaves out Wasm.
  std::array<v8::StackTrace::ScriptData, kMaxFrames> room;
  auto functions = v8::StackTrace::CurrentScriptData(isolate, room);
  std::vector<Frame> stack(static_cast<size_t>(trace->GetFrameCount()));
  for (uint32_t i = 0; i < stack.size(); ++i) {
    const v8::Local<v8::StackFrame> from = trace->GetFrame(isolate, i);
    Frame& frame = stack[stack.size() - 1 - i];
    frame = {.script = from->GetScriptId(),
             .name = NameOf(from->GetFunctionName()),
             .file = NameOf(from->GetScriptNameOrSourceURL())};
    if (from->IsWasm() || functions.empty()) continue;
    if (i == 0) *line = from->GetLineNumber();
    frame.line = functions[0].function->GetScriptLineNumber();
    frame.column = functions[0].function->GetScriptColumnNumber();
    functions = functions.subspan(1);
  }
  return stack;
}

// Gives `stack` to the ticks of this turn.
void Record(std::span<const Frame> stack, int line) {
  const Frame program{.name = "(program)"};
  const Frame collector{.name = "(garbage collector)"};
  for (; ticks->read != ticks->written; ++ticks->read) {
    const Tick tick = ticks->ring[ticks->read % ticks->ring.size()];
    const bool here = tick.turn == CurrentTurn();
    for (auto& [session, profile] : profiles) {
      if (!tick.turn) {
        profile.AddRest(tick.time_us);
      } else if (tick.collecting) {
        profile.Add(tick.time_us, {&collector, 1}, 0);
      } else if (here && !stack.empty()) {
        profile.Add(tick.time_us, stack, line);
      } else {
        profile.Add(tick.time_us, {&program, 1}, 0);
      }
    }
  }
}

template <bool kBegins>
void OnCollection(v8::Isolate* /*isolate*/, v8::GCType /*type*/,
                  v8::GCCallbackFlags /*flags*/) {
  collecting = kBegins;
}

}  // namespace

void StartProfile(uint32_t session, int64_t interval_us) {
  if (ticks == nullptr) {
    ticks = new Ticks;
    const auto types = static_cast<v8::GCType>(v8::kGCTypeScavenge |
                                               v8::kGCTypeMarkSweepCompact);
    v8::Isolate::GetCurrent()->AddGCPrologueCallback(OnCollection<true>, types);
    v8::Isolate::GetCurrent()->AddGCEpilogueCallback(OnCollection<false>,
                                                     types);
  }
  profiles.try_emplace(session, interval_us);
  profiling = true;
}

void StopProfile(const Command& request, std::string_view base_url) {
  const auto found = profiles.find(request.session);
  if (found == profiles.end()) {
    SendError(request, "No recording profiles found");
    return;
  }
  Record({}, 0);
  const std::string json = found->second.Json(base_url);
  DropProfile(request.session);
  SendResult(request, json);
}

void DropProfile(uint32_t session) {
  profiles.erase(session);
  profiling = !profiles.empty();
}

void DropProfiles() {
  profiling = false;
  profiles.clear();
}

bool NoteTick() {
  if (!profiling) return false;
  if (ticks->written - ticks->read < ticks->ring.size()) {
    ticks->ring[ticks->written % ticks->ring.size()] = {
        Microseconds(), CurrentTurn(), collecting};
    ++ticks->written;
  }
  return true;
}

void TakeSamples() {
  if (!profiling || ticks->read == ticks->written) return;
  int line = 0;
  const std::vector<Frame> stack = CurrentStack(&line);
  Record(stack, line);
}

}  // namespace donky::debugger
