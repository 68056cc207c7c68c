// Domains of any image, and their raw dcalls. A handle is a donky_domain, as a
// tenant's is.
#include "node-addon/binding/domain.h"

#include <memory>

#include "donky/donky.h"
#include "node-addon/binding/domain-filter.h"
#include "node-addon/binding/napi.h"

namespace donky {
namespace {

using HeldContext = std::unique_ptr<donky_context, void (*)(donky_context*)>;

// A null `domain` means that the thread is being terminated.
HeldContext Hold(donky_domain* domain, donky_error* error) {
  return {domain != nullptr ? donky_context_acquire(domain, error) : nullptr,
          donky_context_release};
}

// The memory of a typed array, and its length in elements.
std::pair<void*, size_t> ToElements(napi_env env, napi_value array) {
  void* data = nullptr;
  size_t length = 0;
  napi_get_typedarray_info(env, array, nullptr, &length, &data, nullptr,
                           nullptr);
  return {data, length};
}

// One call's words go both ways in one array, as do those of its host calls.
struct JsHost {
  static void Serve(void* user, donky_context* /*context*/, uint32_t entry,
                    donky_words* words) {
    const auto& [env, function, domain, shared] = *static_cast<JsHost*>(user);
    napi_handle_scope scope = nullptr;
    napi_open_handle_scope(env, &scope);
    *shared = *words;
    napi_value argument = FromNumber(env, entry);
    napi_value ignored = nullptr;
    if (napi_call_function(env, function, function, 1, &argument, &ignored) !=
        napi_ok) {
      // The other cause is that the thread is being terminated, and then
      // nobody reads this.
      napi_get_and_clear_last_exception(env, &ignored);
      donky_domain_end(domain, DONKY_LIMIT,
                       "nested its calls too deeply for the host's stack");
    }
    *words = *shared;
    napi_close_handle_scope(env, scope);
  }

  napi_env env;
  napi_value function;
  donky_domain* domain;
  donky_words* words;
};

napi_value Create(napi_env env, napi_callback_info info) {
  const auto [path, plan, rules, owner, decide] = Arguments<5>(env, info);
  donky_error error;
  const std::unique_ptr<donky_image, void (*)(donky_image*)> image(
      donky_image_open(ToString(env, path).c_str(), &error), donky_image_close);
  if (image == nullptr) return FromError(env, error);
  const auto number = [&](const char* name) {
    return ToNumber(env, Field(env, plan, name));
  };
  const std::string isolation = ToString(env, Field(env, plan, "isolation"));
  const std::string helpers = ToString(env, Field(env, plan, "helpers"));
  const JsFilter filter(env, rules);
  const donky_domain_options options{
      .isolation = isolation.c_str(),
      .helper_directory = helpers.c_str(),
      .memory_limit = number("memoryLimit"),
      .max_threads = static_cast<uint32_t>(number("maxThreads")),
      .max_objects = static_cast<uint32_t>(number("maxObjects")),
      .timeout_ns = number("timeoutNs"),
      .filter = filter.get()};
  const DecidingScope deciding(env, owner, decide);
  return FromHandle<donky_domain_destroy>(
      env, donky_domain_create(image.get(), &options, &error), error);
}

napi_value Call(napi_env env, napi_callback_info info) {
  const auto [handle, entry, array, timeout, serve, owner, decide] =
      Arguments<7>(env, info);
  JsHost host{env, serve, ToHandle<donky_domain>(env, handle),
              static_cast<donky_words*>(ToElements(env, array).first)};
  if (host.words == nullptr) return nullptr;
  donky_error error{};
  const HeldContext context = Hold(host.domain, &error);
  const DecidingScope deciding(env, owner, decide);
  const donky_call_options options{.timeout_ns = ToNumber(env, timeout),
                                   .host = {JsHost::Serve, &host}};
  donky_words words = *host.words;
  if (context == nullptr ||
      !donky_call(context.get(), static_cast<uint32_t>(ToNumber(env, entry)),
                  &words, &options, &error)) {
    return FromError(env, error);
  }
  *host.words = words;
  return nullptr;
}

template <auto kCopy>
napi_value CopyBridge(napi_env env, napi_callback_info info) {
  const auto [handle, array] = Arguments<2>(env, info);
  const auto [data, size] = ToElements(env, array);
  donky_error error{.code = DONKY_DISPOSED, .message = "has ended"};
  const HeldContext context = Hold(ToHandle<donky_domain>(env, handle), &error);
  return context != nullptr && (size == 0 || kCopy(context.get(), data, size))
             ? nullptr
             : FromError(env, error);
}

template <auto kChange>
napi_value Change(napi_env env, napi_callback_info info) {
  const auto [handle] = Arguments<1>(env, info);
  auto* domain = ToHandle<donky_domain>(env, handle);
  donky_error error;
  return domain == nullptr || kChange(domain, &error) ? nullptr
                                                      : FromError(env, error);
}

napi_value SetFilter(napi_env env, napi_callback_info info) {
  const auto [handle, rules] = Arguments<2>(env, info);
  const auto* domain = ToHandle<donky_domain>(env, handle);
  const JsFilter filter(env, rules);
  donky_error error;
  return domain == nullptr || donky_domain_set_filter(donky_domain_id(domain),
                                                      filter.get(), &error)
             ? nullptr
             : FromError(env, error);
}

}  // namespace

void ExportDomains(napi_env env, napi_value exports) {
  const napi_property_descriptor functions[] = {
      {.utf8name = "createDomain", .method = Create},
      {.utf8name = "callDomain", .method = Call},
      {.utf8name = "readBridge", .method = CopyBridge<donky_bridge_read>},
      {.utf8name = "writeBridge", .method = CopyBridge<donky_bridge_write>},
      {.utf8name = "checkpointDomain",
       .method = Change<donky_domain_checkpoint>},
      {.utf8name = "resetDomain", .method = Change<donky_domain_reset>},
      {.utf8name = "setFilter", .method = SetFilter},
      {.utf8name = "syscallNumbers", .method = SyscallNumbers},
  };
  napi_define_properties(env, exports, std::size(functions), functions);
}

}  // namespace donky
