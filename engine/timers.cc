#include "engine/timers.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <vector>

#include "engine/host.h"
#include "engine/platform.h"
#include "engine/reader.h"
#include "engine/results.h"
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
};

using Timers = std::map<Key, Timer>;

double last_id = 0;
Timers timers;
std::map<double, Timers::iterator> by_id;

Timers::iterator FirstOf(CallId call) {
  const auto first = timers.lower_bound({call, 0, 0});
  return first != timers.end() && first->first.call == call ? first
                                                            : timers.end();
}

void Erase(Timers::iterator timer) {
  by_id.erase(timer->first.id);
  timers.erase(timer);
}

void Add(const CallInfo& info, bool repeats) {
  v8::Isolate* isolate = info.GetIsolate();
  v8::Local<v8::Function> callback;
  if (!Is(info[0], &callback)) {
    ThrowTypeError("A timer's callback must be a function.");
    return;
  }
  double milliseconds = 0;
  if (!info[1]->NumberValue(CurrentContext()).To(&milliseconds)) return;
  // As in Node, the least delay is 1 ms, which NaN gets too.
  const double delay = std::trunc(std::max(1.0, milliseconds)) / 1000;
  Timer timer{.callback = {isolate, callback}, .period = repeats ? delay : 0};
  for (int i = 2; i < info.Length(); ++i) {
    timer.arguments.emplace_back(isolate, info[i]);
  }
  const Key key{Turn::Owner(), Seconds() + delay, ++last_id};
  by_id[key.id] = timers.emplace(key, std::move(timer)).first;
  info.GetReturnValue().Set(key.id);
  Wake(key.call);
}

}  // namespace

void SetTimeout(const CallInfo& info) { Add(info, false); }
void SetInterval(const CallInfo& info) { Add(info, true); }

void ClearTimer(Value given) {
  double id = 0;
  if (!given->NumberValue(CurrentContext()).To(&id) || std::isnan(id)) return;
  if (const auto found = by_id.find(id); found != by_id.end()) {
    const CallId call = found->second->first.call;
    Erase(found->second);
    Wake(call);
  }
}

double NextTimerTime(CallId call) {
  const auto first = FirstOf(call);
  return first == timers.end() ? INFINITY : first->first.due;
}

bool RunTimer(CallId call, double time) {
  const auto first = FirstOf(call);
  if (first == timers.end() || first->first.due > time) return false;
  v8::Isolate* isolate = v8::Isolate::GetCurrent();
  const v8::HandleScope handles(isolate);
  const v8::Local<v8::Function> callback = first->second.callback.Get(isolate);
  v8::LocalVector<v8::Value> arguments(isolate);
  for (const auto& argument : first->second.arguments) {
    arguments.push_back(argument.Get(isolate));
  }
  if (first->second.period == 0) {
    Erase(first);
  } else {
    auto entry = timers.extract(first);
    const double id = entry.key().id;
    entry.key().due = Seconds() + entry.mapped().period;
    by_id[id] = timers.insert(std::move(entry)).position;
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
  return true;
}

void DropTimers(CallId call) {
  for (auto first = FirstOf(call); first != timers.end();
       first = FirstOf(call)) {
    Erase(first);
  }
}

}  // namespace donky
