#include "engine/turn.h"

#include "engine/calls.h"
#include "engine/dropped.h"
#include "engine/reader.h"
#include "engine/stop.h"

namespace donky {
namespace {

// V8 carries one value from a script to its promise jobs: the *claim*. It is
// the number of a call, or an array of that and the script's own async context.
enum ClaimPart : uint8_t { kCallPart, kContextPart };

Value PartOfClaim(ClaimPart part) {
  v8::Isolate* isolate = v8::Isolate::GetCurrent();
  const Value claim =
      ValueOf(isolate->GetContinuationPreservedEmbedderDataV2());
  if (v8::Local<v8::Array> pair; Is(claim, &pair)) return ElementOf(pair, part);
  return part == kCallPart ? claim : Value(v8::Undefined(isolate));
}

}  // namespace

Value AsyncContext() { return PartOfClaim(kContextPart); }

void SetAsyncContext(Value context) {
  v8::Isolate* isolate = v8::Isolate::GetCurrent();
  Value pair[] = {PartOfClaim(kCallPart), context};
  isolate->SetContinuationPreservedEmbedderDataV2(
      context->IsUndefined() ? pair[kCallPart]
                             : Value(v8::Array::New(isolate, pair, 2)));
}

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
  if (Stopping()) CutShort(call_);
  current = outer_;
  if (outer_ == nullptr) return;
  v8::Isolate::GetCurrent()->SetContinuationPreservedEmbedderDataV2(
      outer_claim_);
}

CallId Turn::Owner() {
  if (FirstAwaitingCall() == 0) return Call();
  double number = 0;
  if (!donky::Is(PartOfClaim(kCallPart), &number)) return Call();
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
