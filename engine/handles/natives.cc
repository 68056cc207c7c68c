// runtime/types/handles.d.ts describes them.
#include "engine/natives.h"

#include <map>
#include <vector>

#include "engine/calls.h"
#include "engine/handles/handles.h"
#include "engine/host.h"
#include "engine/reader.h"

namespace donky {
namespace {

// A WeakRef would keep its object until the script had returned.
using WeakTable = std::map<double, v8::Global<v8::Object>>;
WeakTable stand_ins;
std::vector<double> collected;

void OnCollected(const v8::WeakCallbackInfo<WeakTable::value_type>& info) {
  collected.push_back(info.GetParameter()->first);
  stand_ins.erase(collected.back());
  handles::exchange_is_due = true;
}

Value StandIn(double ticket, std::optional<v8::Local<v8::Object>> object) {
  v8::Isolate* isolate = v8::Isolate::GetCurrent();
  // NaN would break the table's order.
  if (!(ticket >= 0)) return v8::Undefined(isolate);
  if (object) {
    auto& entry = *stand_ins.try_emplace(ticket).first;
    entry.second.Reset(isolate, *object);
    entry.second.SetWeak(&entry, OnCollected, v8::WeakCallbackType::kParameter);
  }
  const auto found = stand_ins.find(ticket);
  if (found == stand_ins.end()) return v8::Undefined(isolate);
  return found->second.Get(isolate);
}

Value TakeForgotten(bool collect_now) {
  v8::Isolate* isolate = v8::Isolate::GetCurrent();
  if (collect_now) isolate->LowMemoryNotification();
  handles::exchange_is_due = false;
  // Making the array may collect more.
  v8::LocalVector<v8::Value> tickets(isolate);
  for (const double each : std::exchange(collected, {})) {
    tickets.push_back(v8::Number::New(isolate, each));
  }
  return v8::Array::New(isolate, tickets.data(), tickets.size());
}

void WantExchange() { handles::exchange_is_due = true; }

CallId CallAt(double number) {
  return number >= 0 && number < 0x1p53 ? static_cast<CallId>(number) : 0;
}

void RenewCall(double number, double ms) {
  RenewDeadline(CallAt(number), ms / 1000);
}

bool MayBeUnsent(double number, bool is_result) {
  const CallId call = CallAt(number);
  if (handles::writers != 0) return true;
  // A result may wait for jobs and timers, and arguments for room in the host.
  return is_result ? call == Turn::Call() || Turn::IsNested()
                   : HasHostPromises(call);
}

constexpr NativeEntry kNatives[] = {
    {"standIn", Native<StandIn>},
    {"takeForgotten", Native<TakeForgotten>},
    {"wantExchange", Native<WantExchange>},
    {"renewCall", Native<RenewCall>},
    {"mayBeUnsent", Native<MayBeUnsent>},
};

}  // namespace

std::span<const NativeEntry> HandleNatives() { return kNatives; }

}  // namespace donky
