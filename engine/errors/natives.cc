#include "engine/natives.h"

#include "allocators/budget.h"
#include "engine/reader.h"
#include "v8-call-sites.h"

namespace donky {
namespace {

v8::MaybeLocal<v8::String> Frames() {
  constexpr int kMaxFrames = 12;
  const v8::call_sites::List frames = v8::call_sites::NewList(kMaxFrames);
  v8::call_sites::FillFromStack(frames);
  return v8::call_sites::Format(frames);
}

double FreeMemory(bool collect) {
  if (collect) v8::Isolate::GetCurrent()->LowMemoryNotification();
  size_t free = 0;
  for (size_t step = size_t{1} << 32; step >= size_t{64} * 1024; step /= 2) {
    if (HasRoomFor(free + step)) free += step;
  }
  return static_cast<double>(free);
}

constexpr NativeEntry kNatives[] = {
    {"frames", Native<Frames>},
    {"freeMemory", Native<FreeMemory>},
};

}  // namespace

std::span<const NativeEntry> ErrorNatives() { return kNatives; }

}  // namespace donky
