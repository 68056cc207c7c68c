#include "engine/crypto/arguments.h"

#include <openssl/err.h>
#include <openssl/rsa.h>

#include "v8-external-memory-accounter.h"

namespace donky::crypto {
namespace {

// About the size of the largest state, with its handle.
constexpr size_t kStateSize = 1024;

v8::ExternalMemoryAccounter& Accounter() {
  static v8::ExternalMemoryAccounter accounter;
  return accounter;
}

v8::Local<v8::FunctionTemplate> OwnerClass() {
  v8::Isolate* isolate = v8::Isolate::GetCurrent();
  static v8::Eternal<v8::FunctionTemplate> type;
  if (type.IsEmpty()) {
    type.Set(isolate, v8::FunctionTemplate::New(isolate));
    type.Get(isolate)->InstanceTemplate()->SetInternalFieldCount(1);
  }
  return type.Get(isolate);
}

}  // namespace

bool Is(Value value, Data* out) {
  v8::Local<v8::ArrayBufferView> view;
  if (!donky::Is(value, &view)) return false;
  *out = {BytesOf(view)};
  return true;
}

bool Is(Value value, Parameter* out) {
  v8::Local<v8::ArrayBufferView> view;
  if (!donky::Is(value, &view) || view->Buffer()->IsSharedArrayBuffer()) {
    return false;
  }
  *out = {BytesOf(view)};
  return out->size() <= kMaxParameterSize;
}

bool Is(Value value, Name* out) {
  String text;
  if (!donky::Is(value, &text)) return false;
  out->size_ =
      text->WriteUtf8(v8::Isolate::GetCurrent(), out->text_, sizeof out->text_);
  return std::cmp_equal(out->size_, text->Length());
}

Value Undefined() { return v8::Undefined(v8::Isolate::GetCurrent()); }

Value Failure() {
  const uint32_t error = ERR_peek_error();
  const char* reason = error == 0 ? nullptr : ERR_reason_symbol_name(error);
  return Text(reason == nullptr ? "OPERATION_FAILED" : reason);
}

bssl::UniquePtr<BIGNUM> NumberOf(Bytes big_endian) {
  bssl::UniquePtr<BIGNUM> number(
      BN_bin2bn(big_endian.data(), big_endian.size(), nullptr));
  if (BN_num_bits(number.get()) > OPENSSL_RSA_MAX_MODULUS_BITS) {
    OPENSSL_PUT_ERROR(BN, BN_R_BIGNUM_TOO_LONG);
    return nullptr;
  }
  // The copy is not as wide as any leading zeros were.
  uint8_t bytes[OPENSSL_RSA_MAX_MODULUS_BITS / 8];
  const size_t size = BN_bn2bin(number.get(), bytes);
  return bssl::UniquePtr<BIGNUM>(BN_bin2bn(bytes, size, nullptr));
}

Value BytesOfNumber(const BIGNUM* number) {
  return Written([number](CBB* out) {
    return BN_bn2cbb_padded(out, BN_num_bytes(number), number);
  });
}

// NOLINTBEGIN(clang-analyzer-cplusplus.NewDeleteLeaks): OnCollected frees it.
MaybeValue State::Wrap(std::unique_ptr<State> state) {
  v8::Isolate* isolate = v8::Isolate::GetCurrent();
  v8::Local<v8::Object> owner;
  if (!OwnerClass()
           ->InstanceTemplate()
           ->NewInstance(CurrentContext())
           .ToLocal(&owner)) {
    return {};
  }
  State* owned = state.release();
  owner->SetAlignedPointerInInternalField(0, owned,
                                          v8::kEmbedderDataTypeTagDefault);
  owned->owner_.Reset(isolate, owner);
  owned->owner_.SetWeak(owned, OnCollected, v8::WeakCallbackType::kParameter);
  Accounter().Increase(isolate, kStateSize);
  return owner;
}
// NOLINTEND(clang-analyzer-cplusplus.NewDeleteLeaks)

State* State::Of(Value value, Kind kind) {
  v8::Local<v8::Object> owner;
  if (!donky::Is(value, &owner) || !OwnerClass()->HasInstance(owner)) {
    return nullptr;
  }
  auto* state = static_cast<State*>(owner->GetAlignedPointerFromInternalField(
      0, v8::kEmbedderDataTypeTagDefault));
  return state != nullptr && state->kind_ == kind ? state : nullptr;
}

void State::OnCollected(const v8::WeakCallbackInfo<State>& info) {
  delete info.GetParameter();
  Accounter().Decrease(info.GetIsolate(), kStateSize);
}

}  // namespace donky::crypto
