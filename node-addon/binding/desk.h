// The memory that JavaScript shares with the addon for turns: some numbers, and
// room for a short message. Making a Buffer, or asking where one's bytes are,
// takes as long as a dcall. src/calls/desk.ts is the other end.
#ifndef DONKY_NODE_ADDON_BINDING_DESK_H_
#define DONKY_NODE_ADDON_BINDING_DESK_H_

#include <algorithm>

#include "node-addon/binding/channel.h"
#include "node-addon/binding/napi.h"

namespace donky {

class Desk {
 public:
  // Returns an ArrayBuffer, which lives as long as the environment.
  static napi_value Create(napi_env env) {
    void* data = nullptr;
    napi_value buffer = nullptr;
    napi_ref kept = nullptr;
    napi_create_arraybuffer(env, sizeof(Desk), &data, &buffer);
    napi_create_reference(env, buffer, 1, &kept);
    napi_set_instance_data(env, data, nullptr, nullptr);
    return buffer;
  }

  static Desk& Of(napi_env env) {
    void* data = nullptr;
    napi_get_instance_data(env, &data);
    return *static_cast<Desk*>(data);
  }

  // `message` is read only if it is not here.
  Bytes Take(napi_env env, napi_value message) const {
    if (size_ < 0) return ToBytes(env, message);
    return Bytes(message_).first(static_cast<size_t>(size_));
  }

  Turn TakeTurn(napi_env env, napi_value message) const {
    return {.request = static_cast<uint32_t>(request_),
            .call = static_cast<uint64_t>(call_),
            .argument = static_cast<uint64_t>(argument_),
            .message = Take(env, message),
            .timeout_ns = static_cast<uint64_t>(timeout_ns_),
            .grace_ns = static_cast<uint64_t>(grace_ns_),
            .cpu_limit_ns = static_cast<uint64_t>(cpu_limit_ns_),
            .polled = polled_ != 0,
            .nested = nested_ != 0};
  }

  // Returns the message's size if it fits here, and otherwise a Buffer.
  napi_value Put(napi_env env, Bytes message) {
    if (message.size() > sizeof message_) return FromBytes(env, message);
    std::ranges::copy(message, message_);
    return FromNumber(env, message.size());
  }

  napi_value PutReply(napi_env env, const Reply& reply) {
    if (reply.error.code != DONKY_OK) return FromError(env, reply.error);
    delay_us_ = static_cast<double>(reply.delay_us);
    return Put(env, reply.message);
  }

 private:
  double request_, call_, argument_;
  double timeout_ns_, grace_ns_, cpu_limit_ns_;
  double polled_, nested_;
  // Of JavaScript's message, or -1 if that is not here.
  double size_;
  double delay_us_;
  uint8_t message_[16 * 1024];
};

}  // namespace donky

#endif  // DONKY_NODE_ADDON_BINDING_DESK_H_
