// Stands for any other addon in the host: it installs a signal handler after
// the monitor has started, as profilers do, and it can crash.
#include <node_api.h>
#include <sys/mman.h>
#include <unistd.h>

#include <atomic>
#include <csignal>
#include <vector>

namespace {

std::atomic<int> ticks;

napi_value Number(napi_env env, int number) {
  napi_value value = nullptr;
  napi_create_int32(env, number, &value);
  return value;
}

napi_value Ticks(napi_env env, napi_callback_info /*info*/) {
  return Number(env, ticks);
}

napi_value Crash(napi_env env, napi_callback_info /*info*/) {
  void* page = mmap(nullptr, 1, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  return Number(env, *static_cast<volatile int*>(page));
}

napi_value Trap(napi_env /*env*/, napi_callback_info /*info*/) {
  __builtin_trap();
}

napi_value FreeKeys(napi_env env, napi_callback_info /*info*/) {
  std::vector<int> keys;
  for (int key = 0; (key = pkey_alloc(0, PKEY_DISABLE_ACCESS)) >= 0;) {
    keys.push_back(key);
  }
  for (const int key : keys) pkey_free(key);
  return Number(env, static_cast<int>(keys.size()));
}

napi_value StartTimer(napi_env /*env*/, napi_callback_info /*info*/) {
  struct sigaction action{};
  action.sa_flags = SA_RESTART;
  action.sa_handler = [](int /*signal*/) {
    if (getppid() > 0) ticks++;
  };
  sigaction(SIGALRM, &action, nullptr);
  ualarm(2000, 2000);
  return nullptr;
}

}  // namespace

NAPI_MODULE_INIT() {
  const napi_property_descriptor functions[] = {
      {.utf8name = "ticks", .method = Ticks},
      {.utf8name = "crash", .method = Crash},
      {.utf8name = "trap", .method = Trap},
      {.utf8name = "freeKeys", .method = FreeKeys},
      {.utf8name = "startTimer", .method = StartTimer},
  };
  napi_define_properties(env, exports, std::size(functions), functions);
  return exports;
}
