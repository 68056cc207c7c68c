#include "engine/contexts.h"

#include <algorithm>
#include <map>
#include <tuple>
#include <vector>

#include "allocators/buffer-allocator.h"
#include "donky/guest.h"
#include "engine/jobs.h"
#include "engine/reader.h"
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

// Both are weak. The runtime keeps the function with the module's handle.
struct MetaHook {
  v8::Global<v8::Module> module;
  v8::Global<v8::Function> initialize;
};

// By the module's hash.
std::multimap<int, MetaHook>& MetaHooks() {
  static auto* hooks = new std::multimap<int, MetaHook>;
  return *hooks;
}

void InitializeMeta(v8::Local<v8::Context> context,
                    v8::Local<v8::Module> module, v8::Local<v8::Object> meta) {
  v8::Isolate* isolate = v8::Isolate::GetCurrent();
  auto [each, end] = MetaHooks().equal_range(module->GetIdentityHash());
  for (; each != end; ++each) {
    const MetaHook& hook = each->second;
    if (hook.module != module || hook.initialize.IsEmpty()) continue;
    Value argument = meta;
    std::ignore = hook.initialize.Get(isolate)->Call(
        context, v8::Undefined(isolate), 1, &argument);
    return;
  }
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

MaybeValue New() {
  const v8::Local<v8::Context> context = NewContextWithJobs();
  if (context.IsEmpty()) {
    if (!Stopping()) ThrowRangeError("Maximum call stack size exceeded");
    return {};
  }
  context->SetSecurityToken(CurrentContext()->GetSecurityToken());
  // A proxy's trap is given objects of its caller's context, and so a script
  // can find this one's Function. That must not run code here.
  CurrentContext()->AllowCodeGenerationFromStrings(false);
  return context->Global();
}

MaybeValue Serialize(Value value, v8::Local<v8::Array> handles) {
  const std::optional<Message> message = Encode(0, value, handles);
  if (!message) return {};
  return NewBytes({message->bytes.get(), message->size});
}

MaybeValue Deserialize(v8::Local<v8::ArrayBufferView> view,
                       v8::Local<v8::Array> handles) {
  Value tag;
  Value value;
  if (!Decode(BytesOf(view), &tag, &value, handles)) return {};
  return value;
}

// NOLINTBEGIN(clang-analyzer-cplusplus.NewDeleteLeaks): OnCollected frees it.
void Watch(v8::Local<v8::Object> object, double number) {
  auto* watched = new Watched{{v8::Isolate::GetCurrent(), object}, number};
  watched->object.SetWeak(watched, OnCollected,
                          v8::WeakCallbackType::kParameter);
}
// NOLINTEND(clang-analyzer-cplusplus.NewDeleteLeaks)

Value TakeCollected(bool collect_now) {
  if (collect_now) v8::Isolate::GetCurrent()->LowMemoryNotification();
  // Making the array may collect more.
  return ArrayOf(std::exchange(collected, {}));
}

Value HeapStatistics() {
  v8::HeapStatistics heap;
  v8::Isolate::GetCurrent()->GetHeapStatistics(&heap);
  // V8's own count has the runtime's source in it, and no SharedArrayBuffer.
  const auto* buffers = static_cast<BufferAllocator*>(
      v8::Isolate::GetCurrent()->GetArrayBufferAllocator());
  // V8's limit is never reached: the engine and the collector need room too.
  constexpr size_t kEngineBytes = size_t{8} << 20;
  const size_t limit = std::min<size_t>(
      heap.heap_size_limit(), (donky_memory_limit() - kEngineBytes) / 20 * 19);
  const size_t available = limit - std::min(limit, heap.used_heap_size());
  const size_t sizes[] = {
      heap.total_heap_size(),     heap.total_heap_size_executable(),
      heap.total_physical_size(), available,
      heap.used_heap_size(),      limit,
      heap.malloced_memory(),     heap.peak_malloced_memory(),
      heap.does_zap_garbage(),    buffers->bytes()};
  return ArrayOf(std::vector<double>(std::begin(sizes), std::end(sizes)));
}

void OnMeta(modules::Record record, v8::Local<v8::Function> initialize) {
  static size_t sweep_at = 0;
  v8::Isolate* isolate = v8::Isolate::GetCurrent();
  if (MetaHooks().size() >= sweep_at) {
    std::erase_if(MetaHooks(), [](const auto& each) {
      return each.second.module.IsEmpty();
    });
    sweep_at = 2 * MetaHooks().size();
  }
  MetaHook& hook =
      MetaHooks().emplace(record.module->GetIdentityHash(), MetaHook())->second;
  hook.module.Reset(isolate, record.module);
  hook.initialize.Reset(isolate, initialize);
  hook.module.SetWeak();
  hook.initialize.SetWeak();
  isolate->SetHostInitializeImportMetaObjectCallback(InitializeMeta);
}

bool IsSpecialBuffer(v8::Local<v8::Object> object) {
  constexpr size_t kLargeBytes = size_t{4} << 20;
  Value inside = object;
  if (v8::Local<v8::ArrayBufferView> view; Is(object, &view)) {
    inside = view->Buffer();
  }
  v8::Local<v8::ArrayBuffer> buffer;
  return inside->IsSharedArrayBuffer() ||
         (Is(inside, &buffer) &&
          (buffer->IsResizableByUserJavaScript() ||
           buffer->ByteLength() >= kLargeBytes) &&
          !buffer->WasDetached());
}

}  // namespace donky::contexts
