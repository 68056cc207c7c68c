#include "engine/timers.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <set>
#include <tuple>
#include <utility>
#include <vector>

#include "engine/calls.h"
#include "engine/dropped.h"
#include "engine/platform.h"
#include "engine/reader.h"
#include "engine/stop.h"
#include "engine/uncaught.h"

namespace donky {
namespace {

struct Key {
  CallId call;
  // As after `unref()` in Node.
  bool weak;
  double due;
  double id;

  auto operator<=>(const Key&) const = default;
};

struct Timer {
  v8::Global<v8::Function> callback;
  std::vector<v8::Global<v8::Value>> arguments;
  // Empty if there is none.
  v8::Global<v8::Value> async_context;
  // In seconds. 0 if it fires once.
  double period;
  bool quiet;
  // How many of an interval's latest ticks have been stopped.
  uint8_t stops = 0;
};

using Timers = std::map<Key, Timer>;

double last_id = 0;
Timers timers;
std::map<double, Timers::iterator> by_id;
// Times and IDs.
std::set<std::pair<double, double>> by_time;

// One slow tick may be the collector's doing, but an interval that always spins
// would keep a core busy for good.
constexpr uint8_t kMaxStops = 3;
// The interval whose turn this is, or 0.
double ticking = 0;
uint64_t cleared_intervals = 0;

enum class Kind : uint8_t { kTimeout, kInterval, kImmediate, kQuiet };

Timers::iterator FirstOf(CallId call, bool weak) {
  const auto first = timers.lower_bound({call, weak, 0, 0});
  const bool found = first != timers.end() && first->first.call == call &&
                     first->first.weak == weak;
  return found ? first : timers.end();
}

Timers::iterator FirstOf(CallId call) {
  const auto strong = FirstOf(call, false);
  const auto weak = FirstOf(call, true);
  if (weak == timers.end()) return strong;
  if (strong == timers.end()) return weak;
  return std::tie(weak->first.due, weak->first.id) <
                 std::tie(strong->first.due, strong->first.id)
             ? weak
             : strong;
}

void Insert(const Key& key, Timer timer) {
  by_id[key.id] = timers.emplace(key, std::move(timer)).first;
  by_time.emplace(key.due, key.id);
}

Timer Erase(Timers::iterator timer) {
  by_id.erase(timer->first.id);
  by_time.erase({timer->first.due, timer->first.id});
  return std::move(timers.extract(timer).mapped());
}

void Add(const CallInfo& info, Kind kind) {
  v8::Isolate* isolate = info.GetIsolate();
  v8::Local<v8::Function> callback;
  if (!Is(info[0], &callback)) {
    ThrowTypeError("A timer's callback must be a function.");
    return;
  }
  double delay = 0;
  if (kind != Kind::kImmediate) {
    double milliseconds = 0;
    if (!info[1]->NumberValue(CurrentContext()).To(&milliseconds)) return;
    // As in Node, the least delay is 1 ms, which NaN gets too, and so does a
    // script's delay that does not fit in 31 bits.
    if (milliseconds > INT32_MAX && kind != Kind::kQuiet) milliseconds = 1;
    delay = std::trunc(std::max(1.0, milliseconds)) / 1000;
  }
  if (!Turn::MayStartWork()) return;
  Timer timer{.callback = {isolate, callback},
              .period = kind == Kind::kInterval ? delay : 0,
              .quiet = kind == Kind::kQuiet};
  if (const Value context = AsyncContext(); !context->IsUndefined()) {
    timer.async_context.Reset(isolate, context);
  }
  for (int i = 2; i < info.Length(); ++i) {
    timer.arguments.emplace_back(isolate, info[i]);
  }
  const Key key{Turn::Owner(), false, Seconds() + delay, ++last_id};
  Turn::StartWork();
  Insert(key, std::move(timer));
  info.GetReturnValue().Set(key.id);
}

}  // namespace

void SetTimeout(const CallInfo& info) { Add(info, Kind::kTimeout); }
void SetInterval(const CallInfo& info) { Add(info, Kind::kInterval); }
void SetImmediate(const CallInfo& info) { Add(info, Kind::kImmediate); }
void SetQuietTimeout(const CallInfo& info) { Add(info, Kind::kQuiet); }

void ClearTimer(Value given) {
  double id = 0;
  if (!given->NumberValue(CurrentContext()).To(&id) || std::isnan(id)) return;
  if (const auto found = by_id.find(id); found != by_id.end()) {
    const CallId call = found->second->first.call;
    Erase(found->second);
    Wake(call);
  }
}

bool RefTimer(double id, bool ref) {
  const auto found = std::isnan(id) ? by_id.end() : by_id.find(id);
  if (found == by_id.end()) return false;
  Key key = found->second->first;
  key.weak = !ref;
  Insert(key, Erase(found->second));
  Wake(key.call);
  return true;
}

bool WaitsForTimers(CallId call) {
  return FirstOf(call, false) != timers.end();
}

double NextTimerTime() {
  return by_time.empty() ? INFINITY : by_time.begin()->first;
}

CallId CallOfDueTimer() {
  if (by_time.empty() || by_time.begin()->first > Seconds()) return 0;
  return by_id[by_time.begin()->second]->first.call;
}

double NextTimerTime(CallId call) {
  const auto first = FirstOf(call);
  return first == timers.end() ? INFINITY : first->first.due;
}

void RunTimer(CallId call) {
  const auto first = FirstOf(call);
  if (first == timers.end() || first->first.due > Seconds()) return;
  v8::Isolate* isolate = v8::Isolate::GetCurrent();
  const v8::HandleScope handles(isolate);
  const v8::Local<v8::Function> callback = first->second.callback.Get(isolate);
  v8::LocalVector<v8::Value> arguments(isolate);
  for (const auto& argument : first->second.arguments) {
    arguments.push_back(argument.Get(isolate));
  }
  const Value async_context = first->second.async_context.Get(isolate);
  Key next = first->first;
  if (Timer timer = Erase(first); timer.period != 0) {
    next.due = Seconds() + timer.period;
    Insert(next, std::move(timer));
    ticking = next.id;
  }

  Turn::Claim();
  if (!async_context.IsEmpty()) SetAsyncContext(async_context);
  const v8::TryCatch caught(isolate);
  const v8::Local<v8::Context> context = CurrentContext();
  if (callback
          ->Call(context, context->Global(), static_cast<int>(arguments.size()),
                 arguments.data())
          .IsEmpty() &&
      !Stopping()) {
    HandleUncaught(caught.Exception());
  }
}

void EndTick() {
  if (ticking == 0) return;
  const auto found = by_id.find(std::exchange(ticking, 0));
  if (found == by_id.end()) return;
  uint8_t& stops = found->second->second.stops;
  stops = Stopping() ? stops + 1 : 0;
  if (stops < kMaxStops) return;
  Erase(found->second);
  ++cleared_intervals;
}

uint64_t TakeClearedIntervals() { return std::exchange(cleared_intervals, 0); }

double LastTimerId() { return last_id; }
void SetLastTimerId(double id) { last_id = id; }

uint64_t DropTimers(CallId call) {
  uint64_t lost = 0;
  for (auto first = FirstOf(call); first != timers.end();
       first = FirstOf(call)) {
    const bool weak = first->first.weak;
    Timer timer = Erase(first);
    if (timer.quiet || weak) continue;
    ++lost;
    AddOrphan(std::move(timer.callback));
  }
  return lost;
}

}  // namespace donky
