#include "engine/errors/stacks.h"

#include <bit>
#include <map>
#include <tuple>

#include "allocators/budget.h"
#include "engine/errors/moved.h"
#include "engine/errors/script-name.h"
#include "engine/jobs.h"
#include "engine/parts.h"
#include "engine/reader.h"
#include "engine/stop.h"
#include "engine/turn.h"

namespace donky {
namespace {

using v8::call_sites::Place;
using v8::call_sites::Site;

struct Mapped {
  std::string location;
  // Empty unless the source map has another name for the function.
  std::string function;
};

// The private context and the parts that read source maps take half of the
// first. The second is for when they have been loaded.
constexpr size_t kFirstMapBytes = size_t{2816} * 1024;
constexpr size_t kLaterMapBytes = size_t{1024} * 1024;
constexpr size_t kMaxCacheBytes = size_t{128} * 1024;
constexpr size_t kEntryBytes = 128;

// By script, position and the caller's position. A library that makes many
// errors makes them in few places.
std::map<std::tuple<int, int, int>, Mapped> cache;
size_t cache_bytes = 0;
// Reading a map calls the host, which may call the tenant.
bool in_map = false;
bool has_decoder = false;
uint32_t shortages = 0;
// The script whose map was last too large, and TaskCount() at the time.
std::pair<int, uint64_t> too_large;

std::string TextOf(Value value, std::string_view otherwise = "") {
  String text;
  return Is(value, &text) && text->Length() > 0 ? Utf8(text)
                                                : std::string(otherwise);
}

// Returns whether the answer is final. It may not be, for lack of memory, time
// or stack.
bool ApplySourceMap(const Site& site, String compiled_name, Mapped* mapped) {
  const std::pair attempt(site.script_id, TaskCount());
  if (in_map || attempt == too_large || Stopping() || Turn::Depth() == 0 ||
      !CanSpare(has_decoder ? kLaterMapBytes : kFirstMapBytes))
    return false;
  v8::Isolate* isolate = v8::Isolate::GetCurrent();
  const v8::TryCatch ignored(isolate);
  List<v8::Value> numbers;
  for (const Place& place : {site.place, site.function, site.caller}) {
    // A map knows nothing of lines that the host has put first.
    const int line = place.line + std::min(site.line_offset, 0);
    for (const int number : {place.position, line, place.column})
      numbers.push_back(v8::Integer::New(isolate, number));
  }
  if (compiled_name.IsEmpty()) compiled_name = CompiledNameOf(site.script_id);
  Value arguments[] = {v8::Integer::New(isolate, site.script_id),
                       site.script_name,
                       compiled_name,
                       site.source,
                       site.source_map_url,
                       site.function_name,
                       v8::Array::New(isolate, numbers.data(), numbers.size())};
  in_map = true;
  const MaybeValue answer = CallPart("stacks", Text("originOf"), arguments);
  in_map = false;
  Value origin;
  Value location;
  Value function;
  if (!answer.ToLocal(&origin) || Stopping()) return false;
  if (origin->IsUndefined() && site.script_id != 0) too_large = attempt;
  if (origin->IsUndefined() || !ReadElements(origin, &location, &function))
    return false;
  has_decoder |= location->IsString();
  *mapped = {TextOf(location, mapped->location), TextOf(function)};
  return true;
}

Mapped Map(Site site, String compiled_name = {}) {
  const std::tuple key(site.script_id, site.place.position,
                       site.caller.position);
  if (const auto found = cache.find(key); found != cache.end())
    return found->second;
  for (Place* place : {&site.place, &site.function, &site.caller})
    UndoMoves(site.source, place);
  Mapped mapped{TextOf(site.script_name, "<anonymous>") + ":" +
                std::to_string(site.place.line + site.line_offset + 1) + ":" +
                std::to_string(site.place.column + 1)};
  const bool has_map =
      site.source_map_url->IsString() || site.source_map_url->IsTrue();
  if (has_map && !ApplySourceMap(site, compiled_name, &mapped)) return mapped;
  const size_t bytes =
      kEntryBytes + mapped.location.size() + mapped.function.size();
  if (cache_bytes + bytes > kMaxCacheBytes) {
    cache.clear();
    cache_bytes = 0;
  }
  if (site.script_id != 0 && bytes < kMaxCacheBytes) {
    cache_bytes += bytes;
    cache.emplace(key, mapped);
  }
  return mapped;
}

}  // namespace

bool IsRuntimeScript(std::string_view name) {
  return name.starts_with("donky:") || name.starts_with("node:");
}

bool MayBeMapped(String source, Value source_map_url) {
  // isolated-vm applies no maps, so its users apply their own.
  return !IsIsolateLayer() &&
         (source_map_url->IsString() || MayHaveMoves(source));
}

v8::MaybeLocal<v8::String> MappedFrame(const Site& site) {
  // The line's parts are copied a few times, outside V8's heap.
  constexpr int kMaxLength = 16 * 1024;
  if (site.text->Length() > kMaxLength || site.place.line < 0) return site.text;
  const auto [location, function] = Map(site);
  if (Stopping()) {
    StopScript();
    if (v8::Isolate::GetCurrent()->IsExecutionTerminating()) return {};
  }
  const std::string text = Utf8(site.text);
  if (!site.script_name->IsString() && location.starts_with("<anonymous>:"))
    return site.text;  // It says which `eval` made the script.
  const size_t name_end = text.ends_with(')') ? text.find(" (") : text.npos;
  std::string name;
  for (const std::string_view prefix : {"async ", "new "}) {
    if (text.starts_with(prefix)) name = prefix;
  }
  if (!function.empty()) return Text(name + function + " (" + location + ")");
  if (name_end == text.npos) return Text(name + location);
  return Text(text.substr(0, name_end) + " (" + location + ")");
}

std::string LocationOf(const Site& site, String compiled_name) {
  return Map(site, compiled_name).location;
}

bool CanSpare(size_t bytes) {
  // Garbage may be in the way. If it is not, look ever less often.
  if (!HasRoomFor(bytes) && std::has_single_bit(++shortages))
    v8::Isolate::GetCurrent()->LowMemoryNotification();
  if (!HasRoomFor(bytes)) return false;
  shortages = 0;
  return true;
}

}  // namespace donky
