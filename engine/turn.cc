#include "engine/turn.h"

#include "engine/reader.h"
#include "engine/results.h"

namespace donky {

Turn::Turn(CallId call)
    : call_(call),
      outer_(current),
      outer_claim_(
          v8::Isolate::GetCurrent()->GetContinuationPreservedEmbedderDataV2()) {
  current = this;
  Claim();
}

Turn::~Turn() {
  current = outer_;
  v8::Isolate::GetCurrent()->SetContinuationPreservedEmbedderDataV2(
      outer_claim_);
}

CallId Turn::Owner() {
  const v8::Local<v8::Data> claim =
      v8::Isolate::GetCurrent()->GetContinuationPreservedEmbedderDataV2();
  double number = 0;
  if (!Is(ValueOf(claim), &number)) return Call();
  const auto call = static_cast<CallId>(number);
  return AwaitsResult(call) ? call : Call();
}

void Turn::Claim() {
  v8::Isolate* isolate = v8::Isolate::GetCurrent();
  isolate->SetContinuationPreservedEmbedderDataV2(
      v8::Number::New(isolate, static_cast<double>(Call())));
}

}  // namespace donky
