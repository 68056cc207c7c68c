// The Node-API binding. Its only caller is src/binding.ts, which has the types
// of these functions.
#include <string>

#include "node-addon/binding/channel.h"
#include "node-addon/binding/domain.h"
#include "node-addon/binding/napi.h"
#include "node-addon/binding/shared-buffer.h"

namespace donky {
namespace {

// V8's sandbox and its guards, with room for the image and the C heap.
constexpr uint64_t kTenantAddressSpace = uint64_t{120} << 30;

// Calls a JavaScript function for each host call. A request may make millions,
// so each has a handle scope, which stays open as long as its answer is needed.
class JsHandler {
 public:
  JsHandler(napi_env env, napi_value function, donky_domain* domain)
      : env_(env), function_(function), domain_(domain) {}
  JsHandler(const JsHandler&) = delete;
  JsHandler& operator=(const JsHandler&) = delete;
  ~JsHandler() { CloseScope(); }

  Bytes operator()(uint32_t call, Bytes message) {
    CloseScope();
    napi_open_handle_scope(env_, &scope_);
    const napi_value arguments[] = {FromNumber(env_, call),
                                    FromBytes(env_, message)};
    napi_value answer = nullptr;
    if (napi_call_function(env_, function_, function_, 2, arguments, &answer) ==
        napi_ok) {
      return ToBytes(env_, answer);
    }
    // An error means that the stack is full, which need not be this tenant's
    // doing. Anything else means that the thread is being terminated.
    napi_value thrown = nullptr;
    bool is_error = false;
    napi_get_and_clear_last_exception(env_, &thrown);
    napi_is_error(env_, thrown, &is_error);
    if (!is_error) {
      donky_domain_end(domain_, DONKY_DISPOSED, "was ended with its caller");
    }
    return {};
  }

 private:
  void CloseScope() {
    if (scope_ != nullptr) napi_close_handle_scope(env_, scope_);
    scope_ = nullptr;
  }

  napi_env env_;
  napi_value function_;
  donky_domain* domain_;
  napi_handle_scope scope_ = nullptr;
};

napi_value Check(napi_env env, napi_callback_info info) {
  const auto [isolation, helpers] = Arguments<2>(env, info);
  donky_error error;
  return donky_isolation_check(ToString(env, isolation).c_str(),
                               ToString(env, helpers).c_str(), &error)
             ? nullptr
             : FromError(env, error);
}

napi_value OpenImage(napi_env env, napi_callback_info info) {
  const auto [path] = Arguments<1>(env, info);
  donky_error error;
  return FromHandle<donky_image_close>(
      env, donky_image_open(ToString(env, path).c_str(), &error), error);
}

napi_value Create(napi_env env, napi_callback_info info) {
  const auto [image, isolation, helpers, limit] = Arguments<4>(env, info);
  const std::string name = ToString(env, isolation);
  const std::string directory = ToString(env, helpers);
  const donky_domain_options options{.isolation = name.c_str(),
                                     .helper_directory = directory.c_str(),
                                     .memory_limit = ToNumber(env, limit),
                                     .address_space = kTenantAddressSpace};
  donky_error error;
  return FromHandle<donky_domain_destroy>(
      env,
      donky_domain_create(ToHandle<donky_image>(env, image), &options, &error),
      error);
}

napi_value Send(napi_env env, napi_callback_info info) {
  const auto [handle, request, message, timeout, function] =
      Arguments<5>(env, info);
  auto* domain = ToHandle<donky_domain>(env, handle);
  std::vector<uint8_t> reply;
  donky_error error;
  bool answered = false;
  {
    JsHandler handler(env, function, domain);
    answered = Request(domain, static_cast<uint32_t>(ToNumber(env, request)),
                       ToBytes(env, message), ToNumber(env, timeout),
                       std::ref(handler), &reply, &error);
  }
  return answered ? FromBytes(env, reply) : FromError(env, error);
}

napi_value Stats(napi_env env, napi_callback_info info) {
  const auto [handle] = Arguments<1>(env, info);
  const donky_stats stats =
      donky_domain_stats(ToHandle<donky_domain>(env, handle));
  return FromFields(
      env, {{"memoryBytes", FromNumber(env, stats.memory)},
            {"peakMemoryBytes", FromNumber(env, stats.peak_memory)},
            {"systemCalls", FromNumber(env, stats.syscalls)},
            {"deniedSystemCalls", FromNumber(env, stats.denied_syscalls)}});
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
      {.utf8name = "create", .method = donky::Create},
      {.utf8name = "send", .method = donky::Send},
      {.utf8name = "stats", .method = donky::Stats},
      {.utf8name = "isAlive", .method = donky::IsAlive},
      {.utf8name = "end", .method = donky::End},
  };
  napi_define_properties(env, exports, std::size(functions), functions);
  donky::ExportBuffers(env, exports);
  donky::ExportDomains(env, exports);
  return exports;
}
