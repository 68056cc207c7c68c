#include "engine/fetch/wasm-streaming.h"

#include "engine/parts.h"
#include "engine/reader.h"

namespace donky {
namespace {

void Load(v8::Local<v8::Name> name,
          const v8::PropertyCallbackInfo<v8::Value>& info) {
  Value function;
  if (ExportOf("wasm-streaming", name).ToLocal(&function)) {
    info.GetReturnValue().Set(function);
  }
}

}  // namespace

// No script has run, so nothing here can fail.
void InstallWasmStreaming() {
  const v8::Local<v8::Context> context = CurrentContext();
  v8::Local<v8::Object> wasm;
  if (!Read(context->Global()->Get(context, Text("WebAssembly")), &wasm)) {
    abort();
  }
  for (const char* name : {"compileStreaming", "instantiateStreaming"}) {
    wasm->SetLazyDataProperty(context, Text(name), Load).Check();
  }
}

}  // namespace donky
