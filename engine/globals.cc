#include "engine/globals.h"

#include <tuple>

#include "engine/jobs.h"
#include "engine/parts.h"
#include "engine/timers.h"

namespace donky {
namespace {

struct Global {
  const char* name;
  // The part that exports it, or else a function.
  const char* part;
  v8::FunctionCallback function;
};

// `fetch` is first, and is installed only if the host grants it.
constexpr Global kGlobals[] = {
    {"fetch", "http"},
    {"AbortController", "events"},
    {"AbortSignal", "events"},
    {"ByteLengthQueuingStrategy", "streams"},
    {"CountQueuingStrategy", "streams"},
    {"CryptoKey", "crypto"},
    {"DOMException", "base"},
    {"Event", "events"},
    {"EventTarget", "events"},
    {"Headers", "http"},
    {"ReadableByteStreamController", "streams"},
    {"ReadableStream", "streams"},
    {"ReadableStreamBYOBReader", "streams"},
    {"ReadableStreamBYOBRequest", "streams"},
    {"ReadableStreamDefaultController", "streams"},
    {"ReadableStreamDefaultReader", "streams"},
    {"Request", "http"},
    {"Response", "http"},
    {"TextDecoder", "encoding"},
    {"TextDecoderStream", "legacy-encoding"},
    {"TextEncoder", "encoding"},
    {"TextEncoderStream", "legacy-encoding"},
    {"TransformStream", "streams"},
    {"TransformStreamDefaultController", "streams"},
    {"URL", "url"},
    {"URLSearchParams", "url"},
    {"WritableStream", "streams"},
    {"WritableStreamDefaultController", "streams"},
    {"WritableStreamDefaultWriter", "streams"},
    {"atob", "base"},
    {"btoa", "base"},
    {"clearInterval", nullptr, ClearTimer},
    {"clearTimeout", nullptr, ClearTimer},
    {"console", "console"},
    {"crypto", "crypto"},
    {"performance", "base"},
    {"queueMicrotask", nullptr, QueueMicrotask},
    {"self", "base"},
    {"setInterval", nullptr, SetInterval},
    {"setTimeout", nullptr, SetTimeout},
    {"structuredClone", "base"},
};

void Load(v8::Local<v8::Name> name,
          const v8::PropertyCallbackInfo<v8::Value>& info) {
  const Global& global = kGlobals[info.Data().As<v8::Uint32>()->Value()];
  Value value;
  v8::Local<v8::Function> function;
  if (global.part != nullptr) {
    if (ExportOf(global.part, name).ToLocal(&value)) {
      info.GetReturnValue().Set(value);
    }
  } else if (NewFunction(global.function).ToLocal(&function)) {
    function->SetName(name.As<v8::String>());
    info.GetReturnValue().Set(function);
  }
}

void Install(uint32_t index) {
  const v8::Local<v8::Context> context = CurrentContext();
  std::ignore = context->Global()->SetLazyDataProperty(
      context, Text(kGlobals[index].name), Load,
      v8::Integer::NewFromUnsigned(v8::Isolate::GetCurrent(), index),
      v8::DontEnum);
}

}  // namespace

void InstallGlobals() {
  for (uint32_t i = 1; i < std::size(kGlobals); ++i) Install(i);
}

void InstallFetch() { Install(0); }

}  // namespace donky
