#include "engine/collect.h"

#include <string>
#include <tuple>

#include "engine/compile.h"

namespace donky {

// V8 queues functions until they fill a batch, and this adds one that fills it
// alone. It is called often enough to be queued, and not to be optimised.
void CompileForClones() {
  constexpr int kTerms = 256;
  std::string text = "{ const long = (a) => a";
  for (int i = 0; i < kTerms; ++i) text += " + a";
  text += "; for (let i = 0; i < 32; i++) long(i) }";

  v8::Isolate* isolate = v8::Isolate::GetCurrent();
  const v8::HandleScope handles(isolate);
  const v8::TryCatch ignored(isolate);
  // At a lower priority V8 compiles the batch at once, and not on a thread.
  isolate->SetPriority(v8::Isolate::Priority::kUserVisible);
  std::ignore = RunScript({Text("donky:compile"), Text(text)});
  isolate->SetPriority(v8::Isolate::Priority::kUserBlocking);
}

void CollectForClones() {
  v8::Isolate* isolate = v8::Isolate::GetCurrent();
  const v8::HandleScope handles(isolate);
  isolate->LowMemoryNotification();
  // Sweeping writes to the record of every page. The API has no other way to
  // finish it than to ask for something that walks the heap.
  v8::HeapCodeStatistics unused;
  isolate->GetHeapCodeAndMetadataStatistics(&unused);
  // The first allocation in each of the heap's spaces finds a page for it.
  const v8::TryCatch ignored(isolate);
  std::ignore = RunScript({Text("donky:collect"), Text("(() => 0)()")});
}

}  // namespace donky
