// The Node-API binding. Its only caller is src/addon/binding.ts, which has the
// types of these functions.
#include "donky/donky.h"
#include "node-addon/binding/channel-binding.h"
#include "node-addon/binding/domain.h"
#include "node-addon/binding/napi.h"
#include "node-addon/binding/shared-buffer.h"

namespace donky {
namespace {

napi_value Check(napi_env env, napi_callback_info info) {
  const auto [isolation, helpers] = Arguments<2>(env, info);
  donky_error error;
  return donky_isolation_check(ToString(env, isolation).c_str(),
                               ToString(env, helpers).c_str(), &error)
             ? nullptr
             : FromError(env, error);
}

napi_value HasCodeKey(napi_env env, napi_callback_info info) {
  const auto [isolation, helpers] = Arguments<2>(env, info);
  donky_error error;
  const bool has = donky_isolation_has_code_key(
      ToString(env, isolation).c_str(), ToString(env, helpers).c_str(), &error);
  if (error.code != DONKY_OK) return FromError(env, error);
  napi_value result = nullptr;
  napi_get_boolean(env, has, &result);
  return result;
}

napi_value OpenImage(napi_env env, napi_callback_info info) {
  const auto [path] = Arguments<1>(env, info);
  donky_error error;
  return FromHandle<donky_image_close>(
      env, donky_image_open(ToString(env, path).c_str(), &error), error);
}

napi_value Id(napi_env env, napi_callback_info info) {
  const auto [handle] = Arguments<1>(env, info);
  return FromNumber(env, donky_domain_id(ToHandle<donky_domain>(env, handle)));
}

napi_value Stats(napi_env env, napi_callback_info info) {
  const auto [handle] = Arguments<1>(env, info);
  const donky_stats stats =
      donky_domain_stats(ToHandle<donky_domain>(env, handle));
  return FromFields(
      env, {{"memoryBytes", FromNumber(env, stats.memory)},
            {"peakMemoryBytes", FromNumber(env, stats.peak_memory)},
            {"systemCalls", FromNumber(env, stats.syscalls)},
            {"deniedSystemCalls", FromNumber(env, stats.denied_syscalls)},
            {"cpuNs", FromNumber(env, stats.cpu_ns)}});
}

napi_value IsAlive(napi_env env, napi_callback_info info) {
  const auto [handle] = Arguments<1>(env, info);
  napi_value alive = nullptr;
  napi_get_boolean(env, donky_domain_alive(ToHandle<donky_domain>(env, handle)),
                   &alive);
  return alive;
}

napi_value End(napi_env env, napi_callback_info info) {
  const auto [handle, status, message] = Arguments<3>(env, info);
  donky_domain_end(ToHandle<donky_domain>(env, handle),
                   static_cast<donky_code>(ToNumber(env, status)),
                   ToString(env, message).c_str());
  return nullptr;
}

}  // namespace
}  // namespace donky

NAPI_MODULE_INIT() {
  const napi_property_descriptor functions[] = {
      {.utf8name = "check", .method = donky::Check},
      {.utf8name = "openImage", .method = donky::OpenImage},
      {.utf8name = "id", .method = donky::Id},
      {.utf8name = "stats", .method = donky::Stats},
      {.utf8name = "hasCodeKey", .method = donky::HasCodeKey},
      {.utf8name = "isAlive", .method = donky::IsAlive},
      {.utf8name = "end", .method = donky::End},
  };
  napi_define_properties(env, exports, std::size(functions), functions);
  donky::ExportChannels(env, exports);
  donky::ExportBuffers(env, exports);
  donky::ExportDomains(env, exports);
  return exports;
}
