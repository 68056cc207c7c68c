// The Node-API binding. Its only caller is src/addon/binding.ts, which has the
// types of these functions.
#include "node-addon/binding/binding.h"

#include "node-addon/binding/channel-binding.h"

namespace donky {
namespace {

napi_value OpenImage(napi_env env, const char* path, donky_error* error) {
  return FromHandle<donky_image_close>(env, donky_image_open(path, error),
                                       *error);
}

napi_value Stats(napi_env env, const donky_domain* domain) {
  const donky_stats stats = donky_domain_stats(domain);
  return FromFields(
      env, {{"memoryBytes", FromNumber(env, stats.memory)},
            {"peakMemoryBytes", FromNumber(env, stats.peak_memory)},
            {"systemCalls", FromNumber(env, stats.syscalls)},
            {"deniedSystemCalls", FromNumber(env, stats.denied_syscalls)},
            {"cpuNs", FromNumber(env, stats.cpu_ns)}});
}

}  // namespace
}  // namespace donky

NAPI_MODULE_INIT() {
  using donky::Bind;
  const napi_property_descriptor functions[] = {
      {.utf8name = "check", .method = Bind<donky_isolation_check>},
      {.utf8name = "hasCodeKey", .method = Bind<donky_isolation_has_code_key>},
      {.utf8name = "openImage", .method = Bind<donky::OpenImage>},
      {.utf8name = "id", .method = Bind<donky_domain_id>},
      {.utf8name = "stats", .method = Bind<donky::Stats>},
      {.utf8name = "footprint", .method = Bind<donky_domain_footprint>},
      {.utf8name = "isAlive", .method = Bind<donky_domain_alive>},
      {.utf8name = "end", .method = Bind<donky_domain_end>},
  };
  napi_define_properties(env, exports, std::size(functions), functions);
  donky::ExportChannels(env, exports);
  donky::ExportLifecycle(env, exports);
  donky::ExportBuffers(env, exports);
  donky::ExportWeakTables(env, exports);
  donky::ExportDomains(env, exports);
  donky::ExportInspector(env, exports);
  donky::ExportServer(env, exports);
  return exports;
}
