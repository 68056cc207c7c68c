#include "engine/debugger/profiler.h"

#include <algorithm>
#include <atomic>
#include <map>
#include <vector>

#include "donky/guest.h"
#include "engine/debugger/script-url.h"
#include "engine/platform.h"
#include "engine/turn.h"
#include "engine/values.h"
#include "v8-profiler.h"

// A script can start V8's own profiler with console.profile(), which would end
// the tenant. The linker sends that here.
// NOLINTNEXTLINE(bugprone-reserved-identifier,readability-identifier-naming)
extern "C" v8::CpuProfilingStatus
__wrap__ZN2v811CpuProfiler14StartProfilingENS_5LocalINS_6StringEEENS_19CpuProfilingOptionsENSt3__110unique_ptrINS_24DiscardedSamplesDelegateENS5_14default_deleteIS7_EEEE() {
  return v8::CpuProfilingStatus::kErrorTooManyProfilers;
}

namespace donky::debugger {
namespace {

constexpr int kMaxFrames = 255;
constexpr size_t kMaxNameLength = 1024;

struct Frame {
  int script = 0;
  // Where its function begins, counted from 0.
  int line = -1;
  int column = -1;
  std::string name;
  std::string file;

  auto operator<=>(const Frame&) const = default;
};

struct Tick {
  int64_t time_us;
  // 0 between turns.
  CallId call;
  bool collecting;
};

int64_t Microseconds() { return static_cast<int64_t>(Seconds() * 1e6); }

class Profile {
 public:
  explicit Profile(int64_t interval_us) : interval_us_(interval_us) {}

  // `stack` begins with the outermost frame. `line` counts from 1.
  void Add(int64_t time_us, std::span<const Frame> stack, int line) {
    // Its text takes a few times as much.
    if (size_ > donky_memory_limit() / 32 || time_us < last_us_) return;
    uint32_t index = 0;
    for (const Frame& frame : stack) {
      const auto [child, added] = nodes_[index].children.try_emplace(
          frame, static_cast<uint32_t>(nodes_.size()));
      index = child->second;
      if (!added) continue;
      nodes_.push_back({&child->first});
      size_ += 256 + frame.name.size() + frame.file.size();
    }
    nodes_[index].hits++;
    if (line > 0) nodes_[index].lines[line]++;
    samples_.emplace_back(index, time_us - std::exchange(last_us_, time_us));
    size_ += sizeof samples_[0];
  }

  // A signal waits while the engine is at rest, so the rest began long before.
  void AddRest(int64_t until_us) {
    const Frame idle{.name = "(idle)"};
    Add(std::min(last_us_ + interval_us_, until_us), {&idle, 1}, 0);
  }

  std::string Json(std::string_view base_url) const {
    using std::to_string;
    std::string json = R"({"profile":{"nodes":)";
    AppendList(&json, nodes_, [&](const Node& node) {
      const Frame& frame = *node.frame;
      json += R"({"id":)" + to_string(&node - nodes_.data() + 1) +
              R"(,"callFrame":{"functionName":)";
      AppendQuoted(&json, frame.name);
      json += R"(,"scriptId":")" + to_string(frame.script) + R"(","url":)";
      AppendQuoted(&json, UrlOf(frame.file, base_url));
      json += R"(,"lineNumber":)" + to_string(frame.line) +
              R"(,"columnNumber":)" + to_string(frame.column) +
              R"(},"hitCount":)" + to_string(node.hits) + R"(,"children":)";
      AppendList(&json, node.children,
                 [&](const auto& each) { json += to_string(each.second + 1); });
      json += R"(,"positionTicks":)";
      AppendList(&json, node.lines, [&](const auto& each) {
        json += R"({"line":)" + to_string(each.first) + R"(,"ticks":)" +
                to_string(each.second) + "}";
      });
      json += "}";
    });
    json += R"(,"startTime":)" + to_string(start_us_) + R"(,"endTime":)" +
            to_string(std::max(last_us_, Microseconds())) + R"(,"samples":)";
    AppendList(&json, samples_,
               [&](const auto& each) { json += to_string(each.first + 1); });
    json += R"(,"timeDeltas":)";
    AppendList(&json, samples_,
               [&](const auto& each) { json += to_string(each.second); });
    return json += "}}";
  }

 private:
  struct Node {
    const Frame* frame;
    std::map<Frame, uint32_t> children;
    std::map<int, uint32_t> lines;
    uint32_t hits = 0;
  };

  static void AppendList(std::string* json, const auto& items, auto append) {
    *json += '[';
    for (const auto& item : items) {
      if (json->back() != '[') *json += ',';
      append(item);
    }
    *json += ']';
  }

  const int64_t interval_us_;
  const int64_t start_us_ = Microseconds();
  int64_t last_us_ = start_us_;
  size_t size_ = 0;
  const Frame root_{.name = "(root)"};
  std::vector<Node> nodes_{{&root_}};
  // A node, and the time since the sample before.
  std::vector<std::pair<uint32_t, int64_t>> samples_;
};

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
    const bool here = Turn::Depth() != 0 && tick.call == Turn::Call();
    for (auto& [session, profile] : profiles) {
      if (tick.call == 0) {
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
        Microseconds(), Turn::Depth() != 0 ? Turn::Call() : 0, collecting};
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
