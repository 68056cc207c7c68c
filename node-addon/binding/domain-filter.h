// A system-call filter that JavaScript has described.
#ifndef DONKY_NODE_ADDON_BINDING_DOMAIN_FILTER_H_
#define DONKY_NODE_ADDON_BINDING_DOMAIN_FILTER_H_

#include <node_api.h>

#include <deque>
#include <string>
#include <vector>

#include "donky/filter.h"

namespace donky {

// A `NativeFilter` of src/filter.ts, as the monitor takes it.
class JsFilter {
 public:
  JsFilter(napi_env env, napi_value description);
  JsFilter(const JsFilter&) = delete;
  JsFilter& operator=(const JsFilter&) = delete;

  const donky_filter* get() const { return &filter_; }

 private:
  std::deque<std::string> texts_;
  std::vector<donky_rule> rules_;
  donky_filter filter_{};
};

// While it lives, `decide` is asked about the calls that a domain makes on this
// thread. `owner` is the number that its filter was described with. A domain's
// own threads cannot run JavaScript, so they get only what the rules allow.
class DecidingScope {
 public:
  DecidingScope(napi_env env, napi_value owner, napi_value decide);
  DecidingScope(const DecidingScope&) = delete;
  DecidingScope& operator=(const DecidingScope&) = delete;
  ~DecidingScope();

  static int64_t Decide(void* owner, const donky_syscall_request* request);

 private:
  int64_t Ask(const donky_syscall_request& request) const;

  napi_env env_;
  uint64_t owner_;
  napi_value decide_;
  const DecidingScope* outer_;
};

// An object with the number of each call that a filter can allow, by name.
napi_value SyscallNumbers(napi_env env, napi_callback_info info);

}  // namespace donky

#endif  // DONKY_NODE_ADDON_BINDING_DOMAIN_FILTER_H_
