#include "engine/turn.h"

#include "engine/calls.h"
#include "engine/dropped.h"
#include "engine/reader.h"

namespace donky {

Turn::Turn(CallId call, Kind kind)
    : call_(call), kind_(kind), depth_(Depth() + 1), outer_(current) {
  if (outer_ != nullptr) {
    outer_claim_ =
        v8::Isolate::GetCurrent()->GetContinuationPreservedEmbedderDataV2();
  }
  current = this;
  Claim();
}

Turn::~Turn() {
  current = outer_;
  if (outer_ == nullptr) return;
  v8::Isolate::GetCurrent()->SetContinuationPreservedEmbedderDataV2(
      outer_claim_);
}

CallId Turn::Owner() {
  if (FirstAwaitingCall() == 0) return Call();
  const v8::Local<v8::Data> claim =
      v8::Isolate::GetCurrent()->GetContinuationPreservedEmbedderDataV2();
  double number = 0;
  if (!donky::Is(ValueOf(claim), &number)) return Call();
  const auto call = static_cast<CallId>(number);
  return AwaitsResult(call) ? call : Call();
}

bool Turn::MayStartWork() {
  if (!Is(kCleanUp) || Owner() != Call()) return true;
  v8::Isolate::GetCurrent()->ThrowException(DroppedError());
  return false;
}

void Turn::Claim() {
  v8::Isolate* isolate = v8::Isolate::GetCurrent();
  isolate->SetContinuationPreservedEmbedderDataV2(
      v8::Number::New(isolate, static_cast<double>(Call())));
}

}  // namespace donky
