// A system-call filter that JavaScript has described.
#ifndef DONKY_NODE_ADDON_BINDING_DOMAIN_FILTER_H_
#define DONKY_NODE_ADDON_BINDING_DOMAIN_FILTER_H_

#include <bit>
#include <cerrno>

#include "donky-core/monitor/base.h"
#include "node-addon/binding/napi.h"

namespace donky {

// While it lives, `decide` is asked about the calls that a domain makes on this
// thread. `owner` is the number that its filter was described with. A domain's
// own threads cannot run JavaScript, so they get only what the rules allow.
class DecidingScope : Immovable {
 public:
  DecidingScope(napi_env env, uint64_t owner, napi_value decide)
      : env_(env), owner_(owner), decide_(decide) {}
  ~DecidingScope() { innermost_ = outer_; }

  static int64_t Decide(void* owner, const donky_syscall_request* request) {
    return innermost_ != nullptr &&
                   innermost_->owner_ == std::bit_cast<uint64_t>(owner) &&
                   donky_syscall_name(request->number) != nullptr
               ? innermost_->Ask(*request)
               : -EPERM;
  }

 private:
  int64_t Ask(const donky_syscall_request& request) const {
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
        napi_create_buffer_copy(env_, size, bytes, nullptr, next++);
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

  static inline thread_local const DecidingScope* innermost_ = nullptr;
  const DecidingScope* outer_ = std::exchange(innermost_, this);
  napi_env env_;
  uint64_t owner_;
  napi_value decide_;
};

// A `NativeFilter` of src/domain/binding.ts, as the monitor takes it.
class JsFilter : Immovable {
 public:
  JsFilter(napi_env env, napi_value description) {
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
    // Not a pointer, because a domain's threads may outlive its handle.
    const uint64_t owner = ToNumber(env, Field(env, description, "owner"));
    filter_ = {rules_.data(), rules_.size(),
               owner != 0 ? DecidingScope::Decide : nullptr,
               std::bit_cast<void*>(owner)};
  }

  const donky_filter* get() const { return &filter_; }

 private:
  std::list<std::string> texts_;
  std::vector<donky_rule> rules_;
  donky_filter filter_{};
};

}  // namespace donky

#endif  // DONKY_NODE_ADDON_BINDING_DOMAIN_FILTER_H_
