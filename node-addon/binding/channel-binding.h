#ifndef DONKY_NODE_ADDON_BINDING_CHANNEL_BINDING_H_
#define DONKY_NODE_ADDON_BINDING_CHANNEL_BINDING_H_

#include <node_api.h>

namespace donky {

// In this order, they add the members of `ChannelBinding` in
// src/channel/binding.ts.
void ExportChannels(napi_env env, napi_value exports);
void ExportLifecycle(napi_env env, napi_value exports);

}  // namespace donky

#endif  // DONKY_NODE_ADDON_BINDING_CHANNEL_BINDING_H_
