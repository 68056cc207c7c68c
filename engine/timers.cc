#include "engine/timers.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <set>
#include <vector>

#include "engine/calls.h"
#include "engine/dropped.h"
#include "engine/host.h"
#include "engine/platform.h"
#include "engine/reader.h"
#include "engine/stop.h"

namespace donky {
namespace {

struct Key {
  CallId call;
  double due;
  double id;

  auto operator<=>(const Key&) const = default;
};

struct Timer {
  v8::Global<v8::Function> callback;
  std::vector<v8::Global<v8::Value>> arguments;
  // In seconds. 0 if it fires once.
  double period;
  bool quiet;
};

using Timers = std::map<Key, Timer>;

double last_id = 0;
Timers timers;
std::map<double, Timers::iterator> by_id;
// Times and IDs.
std::set<std::pair<double, double>> by_time;

Timers::iterator FirstOf(CallId call) {
  const auto first = timers.lower_bound({call, 0, 0});
  return first != timers.end() && first->first.call == call ? first
                                                            : timers.end();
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

void Add(const CallInfo& info, bool repeats, bool quiet) {
  v8::Isolate* isolate = info.GetIsolate();
  v8::Local<v8::Function> callback;
  if (!Is(info[0], &callback)) {
    ThrowTypeError("A timer's callback must be a function.");
    return;
  }
  double milliseconds = 0;
  if (!info[1]->NumberValue(CurrentContext()).To(&milliseconds) ||
      !Turn::MayStartWork())
    return;
  // As in Node, the least delay is 1 ms, which NaN gets too.
  const double delay = std::trunc(std::max(1.0, milliseconds)) / 1000;
  Timer timer{.callback = {isolate, callback},
              .period = repeats ? delay : 0,
              .quiet = quiet};
  for (int i = 2; i < info.Length(); ++i) {
    timer.arguments.emplace_back(isolate, info[i]);
  }
  const Key key{Turn::Owner(), Seconds() + delay, ++last_id};
  Turn::StartWork();
  Insert(key, std::move(timer));
  info.GetReturnValue().Set(key.id);
}

}  // namespace

void SetTimeout(const CallInfo& info) { Add(info, false, false); }
void SetInterval(const CallInfo& info) { Add(info, true, false); }
void SetQuietTimeout(const CallInfo& info) { Add(info, false, true); }

void ClearTimer(Value given) {
  double id = 0;
  if (!given->NumberValue(CurrentContext()).To(&id) || std::isnan(id)) return;
  if (const auto found = by_id.find(id); found != by_id.end()) {
    const CallId call = found->second->first.call;
    Erase(found->second);
    Wake(call);
  }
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
  const double id = first->first.id;
  if (Timer timer = Erase(first); timer.period != 0) {
    const Key next{call, Seconds() + timer.period, id};
    Insert(next, std::move(timer));
  }

  Turn::Claim();
  const v8::TryCatch caught(isolate);
  const v8::Local<v8::Context> context = CurrentContext();
  if (callback
          ->Call(context, context->Global(), static_cast<int>(arguments.size()),
                 arguments.data())
          .IsEmpty() &&
      !Stopping()) {
    ReportUncaught(caught.Exception());
  }
}

uint64_t DropTimers(CallId call) {
  uint64_t lost = 0;
  for (auto first = FirstOf(call); first != timers.end();
       first = FirstOf(call)) {
    Timer timer = Erase(first);
    if (timer.quiet) continue;
    ++lost;
    AddOrphan(std::move(timer.callback));
  }
  return lost;
}

}  // namespace donky
