#include "node-addon/binding/channel-binding.h"

#include <cmath>

#include "node-addon/binding/state.h"

namespace donky {

using protocol::Slot;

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

namespace {

// Infinity is 0, for none. The most is 30 years, which no sum overflows.
uint64_t Nanoseconds(double ms) {
  return std::isinf(ms)
             ? 0
             : static_cast<uint64_t>(std::clamp(ms * 1e6, 1.0, 1e18));
}

uint64_t Nanoseconds(napi_env env, napi_value value) {
  double ms = 0;
  napi_get_value_double(env, value, &ms);
  return Nanoseconds(ms);
}

napi_value Open(napi_env env, napi_callback_info info) {
  const auto [handle, call, ms, turn_cpu_ms, turn_ms, cpu_ms] =
      Arguments<6>(env, info);
  const std::chrono::nanoseconds timeout(Nanoseconds(env, ms));
  ToChannel(env, handle)
      .Open(ToNumber(env, call),
            timeout.count() == 0 ? Time::max() : Clock::now() + timeout,
            {Nanoseconds(env, turn_cpu_ms), Nanoseconds(env, turn_ms)},
            Nanoseconds(env, cpu_ms));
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
  if (!channel.Run(&packet,
                   {Nanoseconds(buffer[Slot::kTimeoutMs]),
                    Nanoseconds(buffer[Slot::kCpuLimitMs]),
                    Nanoseconds(buffer[Slot::kTurnLimitMs])},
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

napi_value TurnCpuNs(napi_env env, napi_callback_info info) {
  const auto [handle] = Arguments<1>(env, info);
  return FromNumber(env, ToChannel(env, handle).TurnCpuNs());
}

napi_value ExcuseWaits(napi_env env, napi_callback_info info) {
  const auto [handle] = Arguments<1>(env, info);
  ToChannel(env, handle).ExcuseWaits();
  return nullptr;
}

napi_value TakeExcusedNs(napi_env env, napi_callback_info info) {
  const auto [handle] = Arguments<1>(env, info);
  const std::chrono::nanoseconds wait = ToChannel(env, handle).TakeExcused();
  return FromNumber(env, static_cast<uint64_t>(wait.count()));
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
  const napi_property_descriptor members[] = {
      {.utf8name = "callBuffer", .value = buffer},
      {.utf8name = "closeRings", .method = CloseRings},
      {.utf8name = "open", .method = Open},
      {.utf8name = "close", .method = Close},
      {.utf8name = "post", .method = Post},
      {.utf8name = "run", .method = Run<false>},
      {.utf8name = "runInWorker", .method = Run<true>},
      {.utf8name = "start", .method = Start},
      {.utf8name = "askToYield", .method = AskToYield},
      {.utf8name = "turnCpuNs", .method = TurnCpuNs},
      {.utf8name = "excuseWaits", .method = ExcuseWaits},
      {.utf8name = "takeExcusedNs", .method = TakeExcusedNs},
      {.utf8name = "next", .method = Next},
      {.utf8name = "openDoorbell", .method = OpenDoorbell},
      {.utf8name = "awaitDoorbell", .method = AwaitDoorbell},
      {.utf8name = "takeAlarmed", .method = TakeAlarmed},
  };
  napi_define_properties(env, exports, std::size(members), members);
}

}  // namespace donky
