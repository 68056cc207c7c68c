// What the addon keeps for each of Node's threads.
#ifndef DONKY_NODE_ADDON_BINDING_STATE_H_
#define DONKY_NODE_ADDON_BINDING_STATE_H_

#include "node-addon/binding/channel.h"
#include "node-addon/binding/collector.h"
#include "node-addon/binding/napi.h"
#include "node-addon/binding/spares.h"

namespace donky {

struct CallBuffer;
using ChannelHandle = std::shared_ptr<Channel>;

struct State {
  CallBuffer* buffer;
  std::shared_ptr<Loop> loop = std::make_shared<Loop>();
  std::shared_ptr<Collector> collector = std::make_shared<Collector>();
  Spares spares;
};

inline State& StateOf(napi_env env) {
  void* state = nullptr;
  napi_get_instance_data(env, &state);
  return *static_cast<State*>(state);
}

inline Channel& ToChannel(napi_env env, napi_value handle) {
  return **ToHandle<ChannelHandle>(env, handle);
}

}  // namespace donky

#endif  // DONKY_NODE_ADDON_BINDING_STATE_H_
