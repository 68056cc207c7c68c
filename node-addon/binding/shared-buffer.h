#ifndef DONKY_NODE_ADDON_BINDING_SHARED_BUFFER_H_
#define DONKY_NODE_ADDON_BINDING_SHARED_BUFFER_H_

#include <node_api.h>

namespace donky {

// Adds the functions of `BufferBinding` in src/shared-buffer.ts.
void ExportBuffers(napi_env env, napi_value exports);

}  // namespace donky

#endif  // DONKY_NODE_ADDON_BINDING_SHARED_BUFFER_H_
