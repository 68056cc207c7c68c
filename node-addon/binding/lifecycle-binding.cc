// Starts, saves, resets and ends the domains of tenants.
#include <functional>

#include "node-addon/binding/channel-binding.h"
#include "node-addon/binding/state.h"

namespace donky {
namespace {

struct SnapshotHandle {
  // Null once it is freed. A start on another thread has its own reference.
  std::shared_ptr<donky_snapshot> snapshot;
  // The most that it can hold.
  size_t bytes;
};

#ifdef __riscv
// The image, V8's code range and its two tables of functions take 600 MiB.
// allocators/heap-pages-no-sandbox.cc accounts for the rest.
uint64_t TenantAddressSpace(uint64_t memory_limit) {
  return (uint64_t{704} << 20) + (memory_limit / 2 * 13);
}
#else
// V8's sandbox and its guards, with room for the image and the C heap.
uint64_t TenantAddressSpace(uint64_t /*memory_limit*/) {
  return uint64_t{120} << 30;
}
#endif

// For V8's background threads, between two calls.
constexpr uint64_t kTenantIdleCpuNs = 100'000'000;

void Abandon(ChannelHandle* channel) {
  donky_domain_end((*channel)->domain(), DONKY_DISPOSED,
                   "was ended with its caller");
  delete channel;
}

size_t Weigh(const ChannelHandle& channel) { return channel->Weight(); }

// Does something slow, and returns what makes its result.
using Work = std::function<std::function<napi_value(napi_env)>()>;

// If `later` is true, it works in libuv's pool and returns a promise.
napi_value Perform(napi_env env, napi_value later, Work work) {
  if (ToNumber(env, later) == 0) return work()(env);
  struct Job {
    Work work;
    Work::result_type finish;
    napi_deferred deferred;
    napi_async_work handle;
  };
  auto* job = new Job{std::move(work)};
  napi_value promise = nullptr;
  napi_value name = nullptr;
  napi_create_promise(env, &job->deferred, &promise);
  napi_create_string_utf8(env, "donky", NAPI_AUTO_LENGTH, &name);
  const auto execute = [](napi_env /*env*/, void* data) {
    static_cast<Job*>(data)->finish = static_cast<Job*>(data)->work();
  };
  const auto complete = [](napi_env env, napi_status /*status*/, void* data) {
    const std::unique_ptr<Job> job(static_cast<Job*>(data));
    if (job->finish)
      napi_resolve_deferred(env, job->deferred, job->finish(env));
    napi_delete_async_work(env, job->handle);
  };
  if (napi_create_async_work(env, nullptr, name, execute, complete, job,
                             &job->handle) != napi_ok ||
      napi_queue_async_work(env, job->handle) != napi_ok) {
    delete job;
  }
  return promise;
}

napi_value Create(napi_env env, napi_callback_info info) {
  const auto [image, config, later] = Arguments<3>(env, info);
  const auto number = [&](const char* name) {
    return ToNumber(env, Field(env, config, name));
  };
  const std::shared_ptr<Loop> loop = StateOf(env).loop;
  const int attention = watcher::Start();
  if (attention < 0) {
    return FromError(
        env, {.code = DONKY_LIMIT,
              .message = "the process has no descriptor or thread to spare"});
  }
  donky_domain_options options{
      .memory_limit = number("memoryLimit"),
      .address_space = TenantAddressSpace(number("memoryLimit")),
      .max_threads = static_cast<uint32_t>(number("threads")),
      .code_key = number("codeKey") != 0,
      .argument = static_cast<uint32_t>(number("argument")),
      .idle_cpu_ns = kTenantIdleCpuNs,
      .doorbells = {loop->doorbell.writer(), attention},
      .base_image = true,
      .public_image = true};
  std::shared_ptr<donky_snapshot> snapshot;
  if (const auto* given =
          ToHandle<SnapshotHandle>(env, Field(env, config, "snapshot"))) {
    snapshot = given->snapshot;
    if (snapshot == nullptr) {
      return FromError(env, {.code = DONKY_DISPOSED,
                             .message = "its snapshot has been disposed"});
    }
  }
  const Spares::Make make =
      [=, image = ToHandle<donky_image>(env, image),
       grace_ns = number("graceNs"),
       key_group = ToString(env, Field(env, config, "keyGroup")),
       isolation = ToString(env, Field(env, config, "isolation")),
       helpers =
           ToString(env, Field(env, config, "helpers"))](donky_error* error) {
        donky_domain_options all = options;
        all.key_group = key_group.c_str();
        all.isolation = isolation.c_str();
        all.helper_directory = helpers.c_str();
        all.snapshot = snapshot.get();
        donky_domain* domain = donky_domain_create(image, &all, error);
        return domain != nullptr
                   ? std::make_shared<Channel>(domain, loop, grace_ns)
                   : nullptr;
      };
  Spares* spares = number("spares") != 0 && ToNumber(env, later) == 0
                       ? &StateOf(env).spares
                       : nullptr;
  const Spares::Kind kind{
      snapshot.get(),
      {reinterpret_cast<uintptr_t>(ToHandle<void>(env, image)),
       options.memory_limit, options.argument, number("codeKey"),
       number("graceNs")}};
  return Perform(env, later, [=] {
    donky_error error{};
    const ChannelHandle channel =
        spares != nullptr ? spares->Take(kind, make, &error) : make(&error);
    return [=](napi_env env) {
      if (channel == nullptr) return FromError(env, error);
      // NOLINTNEXTLINE(*NewDeleteLeaks): the collector owns it.
      return StateOf(env).collector->Own<Abandon, Weigh>(
          env, new ChannelHandle(channel));
    };
  });
}

bool Dispose(donky_domain* domain, donky_error* /*error*/) {
  donky_domain_end(domain, DONKY_DISPOSED, "has been disposed");
  return true;
}

template <bool (*kChange)(donky_domain*, donky_error*)>
napi_value Change(napi_env env, napi_callback_info info) {
  const auto [handle, later] = Arguments<2>(env, info);
  return Perform(env, later, [channel = *ToHandle<ChannelHandle>(env, handle)] {
    donky_error error{};
    const bool changed = kChange(channel->domain(), &error);
    if (changed && kChange == donky_domain_reset) channel->Rewind();
    return [=](napi_env env) {
      return changed ? FromNumber(env, 0) : FromError(env, error);
    };
  });
}

void DeleteSnapshot(SnapshotHandle* snapshot) { delete snapshot; }
size_t WeighSnapshot(const SnapshotHandle& snapshot) { return snapshot.bytes; }

void FreeSnapshot(napi_env env, SnapshotHandle* handle) {
  if (handle->snapshot == nullptr) return;
  StateOf(env).spares.EndClonesOf(handle->snapshot.get());
  *handle = {};
}

napi_value TakeSnapshot(napi_env env, napi_callback_info info) {
  const auto [handle, later] = Arguments<2>(env, info);
  return Perform(env, later, [channel = *ToHandle<ChannelHandle>(env, handle)] {
    donky_error error{};
    const std::shared_ptr<donky_snapshot> snapshot(
        donky_domain_snapshot(channel->domain(), &error), donky_snapshot_free);
    const size_t bytes = donky_domain_memory(channel->domain());
    return [=](napi_env env) {
      if (snapshot == nullptr) return FromError(env, error);
      // NOLINTNEXTLINE(*NewDeleteLeaks): the collector owns it.
      return StateOf(env).collector->Own<DeleteSnapshot, WeighSnapshot>(
          env, new SnapshotHandle{snapshot, bytes});
    };
  });
}

napi_value DomainOf(napi_env env, napi_callback_info info) {
  const auto [handle] = Arguments<1>(env, info);
  napi_value domain = nullptr;
  napi_create_external(env, ToChannel(env, handle).domain(), nullptr, nullptr,
                       &domain);
  return domain;
}

void EndSpares(napi_env env) { StateOf(env).spares.GiveWay(); }
void FreeForgotten(napi_env env) { StateOf(env).collector->MakeRoom(env); }

}  // namespace

void ExportLifecycle(napi_env env, napi_value exports) {
  // It runs before the finalizers, one of which closes the spares' image.
  napi_add_env_cleanup_hook(
      env, [](void* spares) { static_cast<Spares*>(spares)->End(); },
      &StateOf(env).spares);
  const napi_property_descriptor members[] = {
      {.utf8name = "create", .method = Create},
      {.utf8name = "checkpoint", .method = Change<donky_domain_checkpoint>},
      {.utf8name = "reset", .method = Change<donky_domain_reset>},
      {.utf8name = "snapshot", .method = TakeSnapshot},
      {.utf8name = "freeSnapshot", .method = Bind<FreeSnapshot>},
      {.utf8name = "dispose", .method = Change<Dispose>},
      {.utf8name = "endSpares", .method = Bind<EndSpares>},
      {.utf8name = "freeForgotten", .method = Bind<FreeForgotten>},
      {.utf8name = "domainOf", .method = DomainOf},
  };
  napi_define_properties(env, exports, std::size(members), members);
}

}  // namespace donky
