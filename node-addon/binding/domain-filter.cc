#include "node-addon/binding/domain-filter.h"

#include <bit>
#include <cerrno>

#include "node-addon/binding/napi.h"

namespace donky {
namespace {

constexpr uint32_t kSyscallNumberLimit = 1024;

thread_local const DecidingScope* innermost = nullptr;

std::vector<napi_value> ToElements(napi_env env, napi_value array) {
  uint32_t length = 0;
  napi_get_array_length(env, array, &length);
  std::vector<napi_value> elements(length);
  for (uint32_t i = 0; i < length; ++i) {
    napi_get_element(env, array, i, &elements[i]);
  }
  return elements;
}

uint64_t ToWord(napi_env env, napi_value value) {
  uint64_t word = 0;
  bool lossless = false;
  napi_get_value_bigint_uint64(env, value, &word, &lossless);
  return word;
}

}  // namespace

JsFilter::JsFilter(napi_env env, napi_value description) {
  for (napi_value from : ToElements(env, Field(env, description, "rules"))) {
    donky_rule& rule = rules_.emplace_back();
    rule.number =
        static_cast<uint32_t>(ToNumber(env, Field(env, from, "number")));
    const std::vector conditions =
        ToElements(env, Field(env, from, "conditions"));
    for (size_t i = 0; i < conditions.size() && i < DONKY_WORD_COUNT; ++i) {
      const auto field = [&](const char* name) {
        return Field(env, conditions[i], name);
      };
      rule.arguments[i] = {
          static_cast<donky_match>(ToNumber(env, field("match"))),
          ToWord(env, field("mask")), ToWord(env, field("value")),
          texts_.emplace_back(ToString(env, field("text"))).c_str()};
    }
  }
  // A number and no pointer, because a domain's threads may outlive its handle.
  const uint64_t owner = ToNumber(env, Field(env, description, "owner"));
  filter_ = {rules_.data(), rules_.size(),
             owner != 0 ? DecidingScope::Decide : nullptr,
             std::bit_cast<void*>(owner)};
}

DecidingScope::DecidingScope(napi_env env, napi_value owner, napi_value decide)
    : env_(env),
      owner_(ToNumber(env, owner)),
      decide_(decide),
      outer_(std::exchange(innermost, this)) {}

DecidingScope::~DecidingScope() { innermost = outer_; }

int64_t DecidingScope::Decide(void* owner,
                              const donky_syscall_request* request) {
  return innermost != nullptr &&
                 innermost->owner_ == std::bit_cast<uint64_t>(owner) &&
                 donky_syscall_name(request->number) != nullptr
             ? innermost->Ask(*request)
             : -EPERM;
}

int64_t DecidingScope::Ask(const donky_syscall_request& request) const {
  napi_handle_scope scope = nullptr;
  napi_open_handle_scope(env_, &scope);
  std::array<napi_value, 1 + 2 * DONKY_WORD_COUNT> arguments{};
  napi_value* next = arguments.data();
  *next++ = FromNumber(env_, request.number);
  for (const auto& [value, bytes, size] : request.arguments) {
    napi_create_bigint_int64(env_, static_cast<int64_t>(value), next++);
    if (bytes == nullptr) {
      napi_get_undefined(env_, next++);
    } else {
      *next++ =
          FromBytes(env_, {reinterpret_cast<const uint8_t*>(bytes), size});
    }
  }
  napi_value answer = nullptr;
  int64_t verdict = -EPERM;
  bool lossless = false;
  if (napi_call_function(env_, decide_, decide_, arguments.size(),
                         arguments.data(), &answer) == napi_ok) {
    napi_get_value_bigint_int64(env_, answer, &verdict, &lossless);
  } else {
    // The stack is full, or the thread is being terminated.
    napi_get_and_clear_last_exception(env_, &answer);
  }
  napi_close_handle_scope(env_, scope);
  return verdict;
}

napi_value SyscallNumbers(napi_env env, napi_callback_info /*info*/) {
  napi_value numbers = FromFields(env, {});
  for (uint32_t number = 0; number < kSyscallNumberLimit; ++number) {
    if (const char* name = donky_syscall_name(number)) {
      napi_set_named_property(env, numbers, name, FromNumber(env, number));
    }
  }
  return numbers;
}

}  // namespace donky
