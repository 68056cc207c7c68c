#include "node-addon/binding/channel-binding.h"

#include <cmath>
#include <functional>

#include "node-addon/binding/channel.h"
#include "node-addon/binding/collector.h"
#include "node-addon/binding/napi.h"
#include "node-addon/binding/spares.h"

namespace donky {
namespace {

using protocol::Slot;
using ChannelHandle = std::shared_ptr<Channel>;

struct SnapshotHandle {
  // Null once it is freed. A start on another thread has its own reference.
  std::shared_ptr<donky_snapshot> snapshot;
  // The most that it can hold.
  size_t bytes;
};

// V8's sandbox and its guards, with room for the image and the C heap.
constexpr uint64_t kTenantAddressSpace = uint64_t{120} << 30;
// For V8's background threads, between two calls.
constexpr uint64_t kTenantIdleCpuNs = 100'000'000;

// Frames pass through memory that JavaScript shares, because making a Buffer,
// or reading one argument, takes a good part of a dcall's time.
struct CallBuffer {
  double& operator[](Slot slot) { return slots[static_cast<size_t>(slot)]; }

  template <typename T>
  T Get(Slot slot) {
    return static_cast<T>(static_cast<int64_t>((*this)[slot]));
  }

  Channel::Packet Request() {
    return {{.kind = Get<uint16_t>(Slot::kKind),
             .flags = Get<uint16_t>(Slot::kFlags),
             .depth = Get<uint32_t>(Slot::kDepth),
             .size = Get<uint32_t>(Slot::kSize),
             .total = Get<uint32_t>(Slot::kTotal),
             .call = Get<uint64_t>(Slot::kCall),
             .argument = Get<uint64_t>(Slot::kArgument),
             .delay_ms = (*this)[Slot::kDelayMs]},
            piece};
  }

  void PutReply(const protocol::Frame& frame) {
    (*this)[Slot::kKind] = frame.kind;
    (*this)[Slot::kFlags] = frame.flags;
    (*this)[Slot::kSize] = frame.size;
    (*this)[Slot::kTotal] = frame.total;
    (*this)[Slot::kCall] = static_cast<double>(frame.call);
    (*this)[Slot::kArgument] = static_cast<double>(frame.argument);
    (*this)[Slot::kPromise] = static_cast<double>(frame.promise);
    (*this)[Slot::kDelayMs] = frame.delay_ms;
  }

  double slots[static_cast<size_t>(Slot::kCount)];
  uint8_t piece[protocol::kDirectPieceSize];
};

// One for each of Node's threads.
struct State {
  CallBuffer* buffer;
  std::shared_ptr<Loop> loop = std::make_shared<Loop>();
  std::shared_ptr<Collector> collector = std::make_shared<Collector>();
  Spares spares;
};

State& StateOf(napi_env env) {
  void* state = nullptr;
  napi_get_instance_data(env, &state);
  return *static_cast<State*>(state);
}

Channel& ToChannel(napi_env env, napi_value handle) {
  return **ToHandle<ChannelHandle>(env, handle);
}

// Infinity is 0, for none. The most is 30 years, which no sum overflows.
uint64_t Nanoseconds(double ms) {
  return std::isinf(ms)
             ? 0
             : static_cast<uint64_t>(std::clamp(ms * 1e6, 1.0, 1e18));
}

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
      .address_space = kTenantAddressSpace,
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
  const uint64_t numbers[] = {
      reinterpret_cast<uintptr_t>(ToHandle<void>(env, image)),
      reinterpret_cast<uintptr_t>(snapshot.get()),
      options.memory_limit,
      options.argument,
      number("codeKey"),
      number("graceNs")};
  const std::string kind(reinterpret_cast<const char*>(numbers),
                         sizeof numbers);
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
void FreeSnapshot(SnapshotHandle* snapshot) { *snapshot = {}; }
size_t WeighSnapshot(const SnapshotHandle& snapshot) { return snapshot.bytes; }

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

napi_value Open(napi_env env, napi_callback_info info) {
  const auto [handle, call, ms] = Arguments<3>(env, info);
  double timeout_ms = 0;
  napi_get_value_double(env, ms, &timeout_ms);
  const std::chrono::nanoseconds timeout(Nanoseconds(timeout_ms));
  ToChannel(env, handle)
      .Open(ToNumber(env, call),
            timeout.count() == 0 ? Time::max() : Clock::now() + timeout);
  return nullptr;
}

napi_value Close(napi_env env, napi_callback_info info) {
  const auto [handle, call, interrupt] = Arguments<3>(env, info);
  ToChannel(env, handle)
      .Close(ToNumber(env, call), ToNumber(env, interrupt) != 0);
  return nullptr;
}

napi_value Post(napi_env env, napi_callback_info info) {
  const auto [handle] = Arguments<1>(env, info);
  return FromNumber(
      env, ToChannel(env, handle).Post(StateOf(env).buffer->Request()) ? 1 : 0);
}

// A worker that is being terminated finds out only when a call that could run
// JavaScript fails.
struct TerminationPoll {
  static void Serve(void* user, donky_context* /*context*/, uint32_t /*entry*/,
                    donky_words* /*words*/) {
    const auto [env, handle, domain] = *static_cast<TerminationPoll*>(user);
    bool same = false;
    if (napi_strict_equals(env, handle, handle, &same) != napi_ok) {
      donky_domain_end(domain, DONKY_DISPOSED, "was ended with its caller");
    }
  }

  napi_env env;
  napi_value handle;
  donky_domain* domain;
};

template <bool kPolled>
napi_value Run(napi_env env, napi_callback_info info) {
  const auto [handle] = Arguments<1>(env, info);
  Channel& channel = ToChannel(env, handle);
  const State& state = StateOf(env);
  CallBuffer& buffer = *state.buffer;
  Channel::Packet packet = buffer.Request();
  TerminationPoll poll{env, handle, channel.domain()};
  donky_error error;
  if (!channel.Run(&packet, Nanoseconds(buffer[Slot::kTimeoutMs]),
                   Nanoseconds(buffer[Slot::kCpuLimitMs]),
                   {kPolled ? TerminationPoll::Serve : nullptr, &poll},
                   &error)) {
    return FromError(env, error);
  }
  buffer.PutReply(packet.frame);
  state.collector->Grew(env, channel.TakeGrowth());
  return nullptr;
}

napi_value Start(napi_env env, napi_callback_info info) {
  const auto [handle] = Arguments<1>(env, info);
  CallBuffer& buffer = *StateOf(env).buffer;
  ToChannel(env, handle)
      .Start(buffer.Request(), Nanoseconds(buffer[Slot::kCpuLimitMs]),
             buffer.Get<protocol::Yield>(Slot::kYield));
  return nullptr;
}

napi_value AskToYield(napi_env env, napi_callback_info info) {
  const auto [handle] = Arguments<1>(env, info);
  ToChannel(env, handle).AskToYield();
  return nullptr;
}

napi_value Next(napi_env env, napi_callback_info info) {
  const auto [handle] = Arguments<1>(env, info);
  Channel& channel = ToChannel(env, handle);
  const State& state = StateOf(env);
  CallBuffer& buffer = *state.buffer;
  Channel::Packet packet{.piece = buffer.piece};
  const Channel::Event event = channel.Next(&packet);
  state.collector->Grew(env, channel.TakeGrowth());
  buffer.PutReply(packet.frame);
  buffer[Slot::kTurn] = static_cast<double>(event.call);
  return event.error ? FromError(env, *event.error)
                     : FromNumber(env, static_cast<uint64_t>(event.kind));
}

napi_value CloseRings(napi_env env, napi_callback_info info) {
  const auto [handle] = Arguments<1>(env, info);
  ToChannel(env, handle).CloseRings();
  return nullptr;
}

napi_value MakeRoom(napi_env env, napi_callback_info /*info*/) {
  State& state = StateOf(env);
  const bool had_spares = state.spares.End();
  return FromNumber(env, state.collector->MakeRoom(env) || had_spares ? 1 : 0);
}

napi_value OpenDoorbell(napi_env env, napi_callback_info /*info*/) {
  Doorbell& doorbell = StateOf(env).loop->doorbell;
  const int copy =
      doorbell.Open() ? fcntl(doorbell.reader(), F_DUPFD_CLOEXEC, 0) : -1;
  return copy < 0 ? nullptr : FromNumber(env, static_cast<uint64_t>(copy));
}

napi_value AwaitDoorbell(napi_env env, napi_callback_info info) {
  const auto [us] = Arguments<1>(env, info);
  StateOf(env).loop->doorbell.Wait(
      std::chrono::microseconds(ToNumber(env, us)));
  return nullptr;
}

napi_value TakeAlarmed(napi_env env, napi_callback_info /*info*/) {
  Loop& loop = *StateOf(env).loop;
  const Lock lock(loop.mutex);
  if (loop.alarmed.empty()) return nullptr;
  return FromNumber(env, loop.alarmed.extract(loop.alarmed.begin()).value());
}

}  // namespace

void ExportChannels(napi_env env, napi_value exports) {
  void* bytes = nullptr;
  napi_value buffer = nullptr;
  napi_ref kept = nullptr;
  napi_create_arraybuffer(env, sizeof(CallBuffer), &bytes, &buffer);
  napi_create_reference(env, buffer, 1, &kept);
  napi_set_instance_data(
      env, new State{static_cast<CallBuffer*>(bytes)},
      [](napi_env, void* state, void*) { delete static_cast<State*>(state); },
      nullptr);
  // It runs before the finalizers, one of which closes the spares' image.
  napi_add_env_cleanup_hook(
      env, [](void* spares) { static_cast<Spares*>(spares)->End(); },
      &StateOf(env).spares);
  const napi_property_descriptor members[] = {
      {.utf8name = "callBuffer", .value = buffer},
      {.utf8name = "create", .method = Create},
      {.utf8name = "checkpoint", .method = Change<donky_domain_checkpoint>},
      {.utf8name = "reset", .method = Change<donky_domain_reset>},
      {.utf8name = "snapshot", .method = TakeSnapshot},
      {.utf8name = "freeSnapshot", .method = Bind<FreeSnapshot>},
      {.utf8name = "dispose", .method = Change<Dispose>},
      {.utf8name = "closeRings", .method = CloseRings},
      {.utf8name = "makeRoom", .method = MakeRoom},
      {.utf8name = "domainOf", .method = DomainOf},
      {.utf8name = "open", .method = Open},
      {.utf8name = "close", .method = Close},
      {.utf8name = "post", .method = Post},
      {.utf8name = "run", .method = Run<false>},
      {.utf8name = "runInWorker", .method = Run<true>},
      {.utf8name = "start", .method = Start},
      {.utf8name = "askToYield", .method = AskToYield},
      {.utf8name = "next", .method = Next},
      {.utf8name = "openDoorbell", .method = OpenDoorbell},
      {.utf8name = "awaitDoorbell", .method = AwaitDoorbell},
      {.utf8name = "takeAlarmed", .method = TakeAlarmed},
  };
  napi_define_properties(env, exports, std::size(members), members);
}

}  // namespace donky
