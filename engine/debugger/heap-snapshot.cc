#include "engine/debugger/heap-snapshot.h"

#include "allocators/page-cache.h"
#include "donky/guest.h"
#include "engine/stop.h"
#include "v8-profiler.h"

namespace donky::debugger {
namespace {

// For the work between two reports, and for writing.
constexpr size_t kReserve = size_t{6} << 20;

class Writer final : public v8::ActivityControl, public v8::OutputStream {
 public:
  explicit Writer(uint32_t session) : session_(session) {}

  // What is still to come takes up to half as much again as the graph: a table
  // that doubles, and an index of the edges.
  bool HasRoom() {
    const auto fits = [this] {
      const size_t used = donky_memory_used();
      least_used_ = std::min(least_used_, used);
      return used + (used - least_used_) / 2 + kReserve < donky_memory_limit();
    };
    return fits() || (PageCache::Trim(), fits());
  }

  ControlOption ReportProgressValue(uint32_t done, uint32_t total) override {
    if (Stopping() || !HasRoom()) return ActivityControl::kAbort;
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
  size_t least_used_ = SIZE_MAX;
};

}  // namespace

void TakeHeapSnapshot(const Command& request) {
  v8::Isolate* isolate = v8::Isolate::GetCurrent();
  v8::HeapProfiler* profiler = isolate->GetHeapProfiler();
  isolate->LowMemoryNotification();
  PageCache::Trim();
  Writer writer(request.session);
  v8::HeapProfiler::HeapSnapshotOptions options;
  options.control = &writer;
  const v8::HeapSnapshot* snapshot =
      writer.HasRoom() ? profiler->TakeHeapSnapshot(options) : nullptr;
  if (snapshot != nullptr) snapshot->Serialize(&writer);
  profiler->DeleteAllHeapSnapshots();
  if (Stopping()) {
    SendError(request, "The heap snapshot was stopped");
  } else if (snapshot != nullptr) {
    SendResult(request, "{}");
  } else {
    profiler->ClearObjectIds();
    SendError(request,
              "The heap snapshot does not fit in the tenant's memory limit");
  }
}

}  // namespace donky::debugger
