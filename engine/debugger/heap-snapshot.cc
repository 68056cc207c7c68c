#include "engine/debugger/heap-snapshot.h"

#include <malloc.h>

#include <bit>
#include <vector>

#include "allocators/page-cache.h"
#include "donky/guest.h"
#include "engine/stop.h"
#include "engine/values.h"
#include "v8-profiler.h"

// Our patch to V8 defines it. It adds to each count.
extern "C" void v8_measure_snapshot(v8::Isolate* isolate, size_t* nodes,
                                    size_t* edges, size_t* names,
                                    size_t* name_bytes);

namespace donky::debugger {
namespace {

// The counts are a little low, and V8 first collects garbage.
constexpr size_t kMargin = size_t{8} << 20;

// In the latest snapshot.
size_t last_nodes = 0;

// Whether V8 would have the memory for its graph. It cannot go on without.
bool HasRoom(v8::Isolate* isolate) {
  size_t nodes = 0;
  size_t edges = 0;
  size_t names = 0;
  size_t name_bytes = 0;
  v8_measure_snapshot(isolate, &nodes, &edges, &names, &name_bytes);
  // V8's hash tables and lists double, and the old half is freed only then.
  const auto table = [](size_t count) {
    return 24 * std::bit_ceil(count + count / 4);
  };
  const auto ids = [&](size_t count) {
    return 24 * std::bit_ceil(count) + table(count);
  };
  // V8 keeps the objects' IDs for the next snapshot, until the session ends.
  const bool has_ids =
      isolate->GetHeapProfiler()->GetObjectId(CurrentContext()->Global()) !=
      v8::HeapProfiler::kUnknownObjectId;
  const bool reuses = has_ids && ids(nodes) <= ids(last_nodes);
  const size_t tables = (reuses ? 0 : ids(nodes)) + table(nodes) * 3 / 2 +
                        edges * 8 + table(names);
  // These are in small blocks, which can fill some of the holes in malloc's
  // heap. A character of Latin-1 may take two bytes.
  const size_t blocks = nodes * 40 + edges * 24 + names * 32 + name_bytes * 2;
  const size_t needed =
      tables + blocks - std::min(blocks, mallinfo2().fordblks / 2) + kMargin;
  PageCache::Trim();
  if (donky_memory_used() + needed > donky_memory_limit()) return false;
  last_nodes = nodes;
  return true;
}

// malloc gives memory back only from the end of its heap, and keeps the first
// few freed blocks of each size where they are. So blocks from before a large
// piece of work take their place.
class LowBlocks {
 public:
  LowBlocks() { Take(&low_); }

  ~LowBlocks() {
    std::vector<void*> high;
    Take(&high);
    for (void* block : low_) free(block);
    for (void* block : high) free(block);
  }

 private:
  static void Take(std::vector<void*>* blocks) {
    constexpr size_t kSizes = 64;
    constexpr size_t kEach = 16;
    blocks->resize(kSizes * kEach);
    for (size_t i = 0; i < blocks->size(); ++i)
      (*blocks)[i] = malloc(24 + i / kEach * 16);
  }

  std::vector<void*> low_;
};

class Writer final : public v8::ActivityControl, public v8::OutputStream {
 public:
  explicit Writer(uint32_t session) : session_(session) {}

  ControlOption ReportProgressValue(uint32_t done, uint32_t total) override {
    if (Stopping()) return ActivityControl::kAbort;
    Send(
        session_,
        R"({"method":"HeapProfiler.reportHeapSnapshotProgress","params":{"done":)" +
            std::to_string(done) + R"(,"total":)" + std::to_string(total) +
            (done < total ? "}}" : R"(,"finished":true}})"));
    return ActivityControl::kContinue;
  }

  int GetChunkSize() override { return 100'000; }

  WriteResult WriteAsciiChunk(char* data, int size) override {
    std::string json =
        R"({"method":"HeapProfiler.addHeapSnapshotChunk","params":{"chunk":)";
    AppendQuoted(&json, {data, static_cast<size_t>(size)});
    Send(session_, json.append("}}"));
    return Stopping() ? OutputStream::kAbort : OutputStream::kContinue;
  }

  void EndOfStream() override {}

 private:
  const uint32_t session_;
};

}  // namespace

void TakeHeapSnapshot(const Command& request) {
  v8::Isolate* isolate = v8::Isolate::GetCurrent();
  v8::HeapProfiler* profiler = isolate->GetHeapProfiler();
  isolate->LowMemoryNotification();
  Writer writer(request.session);
  v8::HeapProfiler::HeapSnapshotOptions options;
  options.control = &writer;
  const bool fits = HasRoom(isolate);
  if (fits) {
    const LowBlocks low_blocks;
    const v8::HeapSnapshot* snapshot = profiler->TakeHeapSnapshot(options);
    if (snapshot != nullptr) snapshot->Serialize(&writer);
    profiler->DeleteAllHeapSnapshots();
  }
  // That made a new table of names, at the end of the heap.
  profiler->DeleteAllHeapSnapshots();
  malloc_trim(0);
  if (Stopping()) {
    SendError(request, "The heap snapshot was stopped");
  } else if (fits) {
    SendResult(request, "{}");
  } else {
    SendError(request,
              "The heap snapshot does not fit in the tenant's memory limit");
  }
}

}  // namespace donky::debugger
