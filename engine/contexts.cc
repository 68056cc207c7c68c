#include "engine/contexts.h"

#include <cstring>
#include <vector>

#include "engine/jobs.h"
#include "engine/stop.h"

namespace donky::contexts {
namespace {

struct Watched {
  v8::Global<v8::Value> object;
  double number;
};

std::vector<double> collected;

void OnCollected(const v8::WeakCallbackInfo<Watched>& info) {
  const std::unique_ptr<Watched> watched(info.GetParameter());
  collected.push_back(watched->number);
}

v8::Local<v8::Array> ArrayOf(std::span<const double> numbers) {
  v8::Isolate* isolate = v8::Isolate::GetCurrent();
  v8::LocalVector<v8::Value> values(isolate);
  for (const double each : numbers) {
    values.push_back(v8::Number::New(isolate, each));
  }
  return v8::Array::New(isolate, values.data(), values.size());
}

}  // namespace

void New(const CallInfo& info) {
  const v8::Local<v8::Context> context = NewContextWithJobs();
  if (context.IsEmpty()) {
    if (!Stopping()) ThrowRangeError("Maximum call stack size exceeded");
    return;
  }
  context->SetSecurityToken(CurrentContext()->GetSecurityToken());
  info.GetReturnValue().Set(context->Global());
}

void Serialize(const CallInfo& info) {
  if (const auto message = Encode(0, info[0], info[1].As<v8::Array>())) {
    info.GetReturnValue().Set(NewBytes({message->bytes.get(), message->size}));
  }
}

void Deserialize(const CallInfo& info) {
  const std::span<uint8_t> bytes = BytesOf(info[0]);
  const Message message = NewMessage(bytes.size());
  memcpy(message.bytes.get(), bytes.data(), bytes.size());
  Value tag;
  Value value;
  if (Decode(message, &tag, &value, info[1].As<v8::Array>())) {
    info.GetReturnValue().Set(value);
  }
}

// NOLINTBEGIN(clang-analyzer-cplusplus.NewDeleteLeaks): OnCollected frees it.
void Watch(const CallInfo& info) {
  auto* watched = new Watched{{info.GetIsolate(), info[0]},
                              info[1].As<v8::Number>()->Value()};
  watched->object.SetWeak(watched, OnCollected,
                          v8::WeakCallbackType::kParameter);
}
// NOLINTEND(clang-analyzer-cplusplus.NewDeleteLeaks)

void TakeCollected(const CallInfo& info) {
  if (info[0]->IsTrue()) info.GetIsolate()->LowMemoryNotification();
  // Making the array may collect more.
  info.GetReturnValue().Set(ArrayOf(std::exchange(collected, {})));
}

void HeapStatistics(const CallInfo& info) {
  v8::HeapStatistics heap;
  info.GetIsolate()->GetHeapStatistics(&heap);
  const size_t sizes[] = {
      heap.total_heap_size(),     heap.total_heap_size_executable(),
      heap.total_physical_size(), heap.total_available_size(),
      heap.used_heap_size(),      heap.heap_size_limit(),
      heap.malloced_memory(),     heap.peak_malloced_memory(),
      heap.does_zap_garbage(),    heap.external_memory()};
  info.GetReturnValue().Set(
      ArrayOf(std::vector<double>(std::begin(sizes), std::end(sizes))));
}

}  // namespace donky::contexts
