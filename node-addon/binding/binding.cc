// The Node-API binding. Its only caller is src/binding.ts, which has the types
// of these functions.
#include <algorithm>
#include <string>

#include "engine/protocol.h"
#include "node-addon/binding/desk.h"
#include "node-addon/binding/domain.h"
#include "node-addon/binding/napi.h"
#include "node-addon/binding/runner.h"
#include "node-addon/binding/shared-buffer.h"
#include "node-addon/binding/threads.h"
#include "node-addon/binding/waker.h"

namespace donky {
namespace {

// V8's sandbox and its guards, with room for the image and the C heap.
constexpr uint64_t kTenantAddressSpace = uint64_t{120} << 30;

// For V8's background threads, between two calls.
constexpr uint64_t kTenantIdleCpuNs = 100'000'000;

// JavaScript's share of something that other threads use too.
template <typename T>
using Share = std::shared_ptr<T>;

void Release(Share<Waker>* waker) { delete waker; }

void Abandon(Share<Runner>* runner) {
  (*runner)->Abandon();
  delete runner;
}

Runner& ToRunner(napi_env env, napi_value handle) {
  return **ToHandle<Share<Runner>>(env, handle);
}

// Calls a JavaScript function for each host call. A turn may make millions, so
// each has a handle scope, which stays open as long as its answer is needed.
class JsHandler {
 public:
  JsHandler(napi_env env, napi_value function, donky_domain* domain)
      : env_(env), function_(function), domain_(domain) {}
  JsHandler(const JsHandler&) = delete;
  JsHandler& operator=(const JsHandler&) = delete;
  ~JsHandler() {
    if (scope_ != nullptr) napi_close_handle_scope(env_, scope_);
  }

  Bytes operator()(const HostCall& call) {
    if (call.kind == protocol::kPoll) {
      JsHandler(env_, function_, domain_).Call(call);
      return {};
    }
    return Call(call);
  }

 private:
  Bytes Call(const HostCall& call) {
    if (scope_ != nullptr) napi_close_handle_scope(env_, scope_);
    scope_ = nullptr;
    napi_open_handle_scope(env_, &scope_);
    Desk& desk = Desk::Of(env_);
    const napi_value arguments[] = {FromNumber(env_, call.kind),
                                    desk.Put(env_, call.message),
                                    FromNumber(env_, call.words.word[1]),
                                    FromNumber(env_, call.words.word[2]),
                                    FromNumber(env_, call.words.word[3])};
    napi_value answer = nullptr;
    if (napi_call_function(env_, function_, function_, std::size(arguments),
                           arguments, &answer) == napi_ok) {
      return desk.Take(env_, answer);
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

napi_value Create(napi_env env, napi_callback_info info) {
  const auto [image, isolation, helpers, limit, code_key, threads, argument] =
      Arguments<7>(env, info);
  const std::string name = ToString(env, isolation);
  const std::string directory = ToString(env, helpers);
  const donky_domain_options options{
      .isolation = name.c_str(),
      .helper_directory = directory.c_str(),
      .memory_limit = ToNumber(env, limit),
      .address_space = kTenantAddressSpace,
      .max_threads = static_cast<uint32_t>(ToNumber(env, threads)),
      .code_key = ToNumber(env, code_key) != 0,
      .argument = static_cast<uint32_t>(ToNumber(env, argument)),
      .idle_cpu_ns = kTenantIdleCpuNs};
  donky_error error;
  donky_domain* domain =
      donky_domain_create(ToHandle<donky_image>(env, image), &options, &error);
  if (domain == nullptr) return FromError(env, error);
  return FromHandle<Abandon>(
      env, new Share<Runner>(std::make_shared<Runner>(domain)), error);
}

// Valid for as long as the runner's handle is reachable.
napi_value DomainOf(napi_env env, napi_callback_info info) {
  const auto [handle] = Arguments<1>(env, info);
  napi_value domain = nullptr;
  napi_create_external(env, ToRunner(env, handle).domain(), nullptr, nullptr,
                       &domain);
  return domain;
}

napi_value Send(napi_env env, napi_callback_info info) {
  const auto [handle, message, function] = Arguments<3>(env, info);
  Runner& runner = ToRunner(env, handle);
  Desk& desk = Desk::Of(env);
  Reply reply;
  {
    JsHandler handler(env, function, runner.domain());
    reply = runner.Run(desk.TakeTurn(env, message), std::ref(handler));
  }
  return desk.PutReply(env, reply);
}

napi_value Start(napi_env env, napi_callback_info info) {
  const auto [handle, message, waker, key] = Arguments<4>(env, info);
  const auto wake = [target = *ToHandle<Share<Waker>>(env, waker),
                     argument = ToNumber(env, key)] { target->Wake(argument); };
  if (ToRunner(env, handle).Start(Desk::Of(env).TakeTurn(env, message), wake)) {
    return nullptr;
  }
  donky_error error{.code = DONKY_LIMIT};
  std::ranges::copy(kNoThread, error.message);
  return FromError(env, error);
}

napi_value Wait(napi_env env, napi_callback_info info) {
  const auto [handle, timeout, function] = Arguments<3>(env, info);
  Runner& runner = ToRunner(env, handle);
  std::optional<Reply> reply;
  {
    JsHandler handler(env, function, runner.domain());
    reply = runner.Wait(std::chrono::nanoseconds(ToNumber(env, timeout)),
                        std::ref(handler));
  }
  return reply ? Desk::Of(env).PutReply(env, *reply) : nullptr;
}

napi_value Cancel(napi_env env, napi_callback_info info) {
  const auto [handle] = Arguments<1>(env, info);
  ToRunner(env, handle).Cancel();
  return nullptr;
}

napi_value CreateWaker(napi_env env, napi_callback_info info) {
  const auto [function] = Arguments<1>(env, info);
  return FromHandle<Release>(
      env, new Share<Waker>(Waker::Create(env, function)), {});
}

napi_value Hold(napi_env env, napi_callback_info info) {
  const auto [waker, count] = Arguments<2>(env, info);
  (*ToHandle<Share<Waker>>(env, waker))->Hold(env, ToNumber(env, count) != 0);
  return nullptr;
}

template <bool (*kAction)(donky_domain*, donky_error*)>
napi_value Act(napi_env env, napi_callback_info info) {
  const auto [handle] = Arguments<1>(env, info);
  donky_error error;
  return kAction(ToHandle<donky_domain>(env, handle), &error)
             ? nullptr
             : FromError(env, error);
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
      {.utf8name = "desk", .value = donky::Desk::Create(env)},
      {.utf8name = "check", .method = donky::Check},
      {.utf8name = "openImage", .method = donky::OpenImage},
      {.utf8name = "create", .method = donky::Create},
      {.utf8name = "domainOf", .method = donky::DomainOf},
      {.utf8name = "send", .method = donky::Send},
      {.utf8name = "start", .method = donky::Start},
      {.utf8name = "wait", .method = donky::Wait},
      {.utf8name = "cancel", .method = donky::Cancel},
      {.utf8name = "createWaker", .method = donky::CreateWaker},
      {.utf8name = "hold", .method = donky::Hold},
      {.utf8name = "checkpoint", .method = donky::Act<donky_domain_checkpoint>},
      {.utf8name = "reset", .method = donky::Act<donky_domain_reset>},
      {.utf8name = "id", .method = donky::Id},
      {.utf8name = "stats", .method = donky::Stats},
      {.utf8name = "hasCodeKey", .method = donky::HasCodeKey},
      {.utf8name = "isAlive", .method = donky::IsAlive},
      {.utf8name = "end", .method = donky::End},
  };
  napi_define_properties(env, exports, std::size(functions), functions);
  donky::ExportBuffers(env, exports);
  donky::ExportDomains(env, exports);
  return exports;
}
