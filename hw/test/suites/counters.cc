// An addon whose one function gives [instructions, cycles].
#include "hw/test/suites/counters.h"

#include <node_api.h>

namespace {

napi_value Read(napi_env env, napi_callback_info /*info*/) {
  const Counters now = Counters::Read();
  napi_value pair = nullptr;
  napi_value number = nullptr;
  napi_create_array(env, &pair);
  napi_create_double(env, static_cast<double>(now.instructions), &number);
  napi_set_element(env, pair, 0, number);
  napi_create_double(env, static_cast<double>(now.cycles), &number);
  napi_set_element(env, pair, 1, number);
  return pair;
}

}  // namespace

NAPI_MODULE_INIT() {
  napi_create_function(env, "read", NAPI_AUTO_LENGTH, Read, nullptr, &exports);
  return exports;
}
