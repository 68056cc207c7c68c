// Domains of any image, and their raw dcalls. A handle is a donky_domain, as a
// tenant's is.
#include <memory>

#include "node-addon/binding/binding.h"
#include "node-addon/binding/domain-filter.h"
#include "node-addon/binding/held-context.h"

namespace donky {
namespace {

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

napi_value Create(napi_env env, const char* path, napi_value config,
                  napi_value rules, uint64_t owner, napi_value decide,
                  donky_error* error) {
  const std::unique_ptr<donky_image, void (*)(donky_image*)> image(
      donky_image_open(path, error), donky_image_close);
  if (image == nullptr) return nullptr;
  const auto number = [&](const char* name) {
    return ToNumber(env, Field(env, config, name));
  };
  const std::string isolation = ToString(env, Field(env, config, "isolation"));
  const std::string helpers = ToString(env, Field(env, config, "helpers"));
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
      env, donky_domain_create(image.get(), &options, error), *error);
}

bool Call(napi_env env, donky_domain* domain, uint32_t entry, napi_value array,
          uint64_t timeout_ns, napi_value serve, uint64_t owner,
          napi_value decide, donky_error* error) {
  JsHost host{env, serve, domain,
              reinterpret_cast<donky_words*>(ToBytes(env, array).data())};
  const HeldContext context(donky_context_acquire(domain, error));
  const DecidingScope deciding(env, owner, decide);
  const donky_call_options options{.timeout_ns = timeout_ns,
                                   .host = {JsHost::Serve, &host}};
  return context != nullptr && host.words != nullptr &&
         donky_call(context.get(), entry, host.words, &options, error);
}

template <auto kCopy>
bool CopyBridge(napi_env env, donky_domain* domain, napi_value array,
                donky_error* error) {
  const std::span bytes = ToBytes(env, array);
  *error = {.code = DONKY_DISPOSED, .message = "has ended"};
  const HeldContext context(donky_context_acquire(domain, error));
  return context != nullptr && kCopy(context.get(), bytes.data(), bytes.size());
}

bool SetFilter(napi_env env, donky_domain* domain, napi_value rules,
               donky_error* error) {
  return donky_domain_set_filter(donky_domain_id(domain),
                                 JsFilter(env, rules).get(), error);
}

// An object with the number of each call that a filter can allow, by name.
napi_value SyscallNumbers(napi_env env) {
  constexpr uint32_t kNumberLimit = 1024;
  napi_value numbers = FromFields(env, {});
  for (uint32_t number = 0; number < kNumberLimit; ++number) {
    if (const char* name = donky_syscall_name(number)) {
      napi_set_named_property(env, numbers, name, FromNumber(env, number));
    }
  }
  return numbers;
}

}  // namespace

void ExportDomains(napi_env env, napi_value exports) {
  const napi_property_descriptor functions[] = {
      {.utf8name = "createDomain", .method = Bind<Create>},
      {.utf8name = "callDomain", .method = Bind<Call>},
      {.utf8name = "readBridge", .method = Bind<CopyBridge<donky_bridge_read>>},
      {.utf8name = "writeBridge",
       .method = Bind<CopyBridge<donky_bridge_write>>},
      {.utf8name = "checkpointDomain", .method = Bind<donky_domain_checkpoint>},
      {.utf8name = "resetDomain", .method = Bind<donky_domain_reset>},
      {.utf8name = "setFilter", .method = Bind<SetFilter>},
      {.utf8name = "syscallNumbers", .method = Bind<SyscallNumbers>},
  };
  napi_define_properties(env, exports, std::size(functions), functions);
}

}  // namespace donky
