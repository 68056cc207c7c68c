#include "engine/engine.h"

#include <unistd.h>

#include <cstdio>
#include <cstring>
#include <string>
#include <vector>

#include "allocators/budget.h"
#include "allocators/buffer-allocator.h"
#include "allocators/code-allocator.h"
#include "allocators/heap-pages.h"
#include "allocators/malloc-heap.h"
#include "allocators/memory-calls.h"
#include "engine/built-ins.h"
#include "engine/debugger/debugger.h"
#include "engine/errors/where.h"
#include "engine/fetch/wasm-streaming.h"
#include "engine/globals.h"
#include "engine/jobs.h"
#include "engine/modules.h"
#include "engine/parts.h"
#include "engine/preload.h"
#include "engine/reseed.h"
#include "engine/runner.h"
#include "engine/stop.h"
#include "engine/workers.h"

namespace donky {
namespace {

// What is left of the stack when a script overflows it, for C++ and the trap.
constexpr size_t kStackReserve = size_t{256} * 1024;
constexpr size_t kWasmPageSize = size_t{64} * 1024;

std::string ThreadFlags() {
  if (workers::Limit() == 0) {
    // With one thread, a loop that enters Maglev's code never leaves it.
    return "--single-threaded --no-maglev-osr";
  }
  const std::string flags =
      // A buffer that is garbage must not count against the next one.
      "--no-concurrent-array-buffer-sweeping";
  return code::AllowsThreads()
             ? flags
             : flags + " --wasm-num-compilation-tasks=0 --wasm-sync-tier-up";
}

std::string Flags() {
  return ThreadFlags() + ImageFlags(donky_argument()) +
         // Otherwise every tenant has the same hash seed.
         " --rehash-snapshot"
         // Otherwise V8 makes do with a partly reserved sandbox, in silence.
         " --sandbox-prohibit-insecure-mode"
         // A domain cannot allocate keys.
         " --no-memory-protection-keys"
         // Pages in its pool could not be had back when others are needed.
         " --no-memory-pool"
         // It would spend some later call's time on an idle-time collection.
         " --no-memory-reducer"
#ifdef __riscv
         // The firmware emulates a misaligned load, in 500 instructions.
         " --no-enable-regexp-unaligned-accesses"
#endif
         " --stack-size=" +
         std::to_string((DONKY_STACK_SIZE - kStackReserve) / 1024) +
         // Each memory reserves this much, unless it asks for less.
         " --wasm-max-mem-pages=" +
         std::to_string(donky_memory_limit() / kWasmPageSize);
}

// V8 would pass over a flag that it no longer knows, and some are protections.
void SetFlags(std::string flags) {
  std::vector<char*> words{nullptr};
  char* rest = flags.data();
  while (char* word = strsep(&rest, " ")) words.push_back(word);
  int count = static_cast<int>(words.size());
  v8::V8::SetFlagsFromCommandLine(&count, words.data(), true);
  if (count == 1) return;
  fprintf(stderr, "V8 has no flag %s", words[1]);
  abort();
}

void OnOutOfMemory(const char* /*location*/,
                   const v8::OOMDetails& /*details*/) {
  ExitOutOfMemory();
}

// The monitor reports the domain's output with its crash.
void OnFatalError(const char* file, int line, const char* message) {
  fprintf(stderr, "%s (%s:%d)", message, file, line);
  abort();
}

v8::Isolate* NewIsolate(Platform* platform) {
  v8::V8::SetFatalErrorHandler(OnFatalError);
  v8::V8::SetFatalMemoryErrorCallback(OnOutOfMemory);
  v8::V8::SetEntropySource(
      [](unsigned char* to, size_t size) { return getentropy(to, size) == 0; });
  SetFlags(Flags());
  v8::V8::InitializeICU();
  v8::V8::InitializePlatform(platform);
  v8::V8::Initialize();
  CacheHeapPages();
  CacheLargeBlocks();

  v8::Isolate::CreateParams parameters;
  parameters.constraints = HeapConstraints();
  parameters.array_buffer_allocator = new BufferAllocator;
  parameters.allow_atomics_wait = false;
  parameters.oom_error_callback = OnOutOfMemory;
  v8::Isolate* isolate = v8::Isolate::New(parameters);
  isolate->SetMicrotasksPolicy(v8::MicrotasksPolicy::kExplicit);
  CollectBeforeTheLimit(isolate);
  return isolate;
}

}  // namespace

// V8 calls this where it cannot call OnOutOfMemory, and for an array or a table
// that is larger than it can make under any limit.
extern "C" void v8_out_of_memory() { ExitOutOfMemory(); }

// Nothing is ever destroyed. The monitor unmaps the domain instead.
void RunEngine(void (*extend)()) {
  ConfigureMalloc();
  code::Cover(
      static_cast<code::Coverage>(donky_argument() % protocol::kPreload));
  auto* platform = new Platform;
  v8::Isolate* isolate = NewIsolate(platform);
  isolate->Enter();
  const v8::HandleScope handles(isolate);
  const v8::Local<v8::Context> context = v8::Context::New(isolate);
  InstallJobs(context, platform);
  context->Enter();
  built_ins::Capture();
  InstallValues(DONKY_STACK_SIZE - kStackReserve);
  InstallParts();
  InstallStacks();
  InstallGlobals(GlobalGroup::kWeb);
  InstallWasmStreaming();
  modules::Install(isolate);
  InstallSignalHandlers(isolate);
  debugger::Install();
  if (extend != nullptr) extend();
  Preload(platform, donky_argument());
  FinishMallocStart();
  FinishHeapStart();
  workers::Allow();
  donky_on_restore(Reseed);
  donky_serve(Serve);
}

}  // namespace donky
