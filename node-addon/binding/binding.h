#ifndef DONKY_NODE_ADDON_BINDING_BINDING_H_
#define DONKY_NODE_ADDON_BINDING_BINDING_H_

#include "donky/donky.h"
#include "node-addon/binding/napi.h"

namespace donky {

// These add the functions of `DomainBinding` and `BufferBinding` in src/domain.
void ExportDomains(napi_env env, napi_value exports);
void ExportBuffers(napi_env env, napi_value exports);

// And this those of `InspectorBinding` in src/inspector.
void ExportInspector(napi_env env, napi_value exports);

// For src/handles/weak-table.ts.
void ExportWeakTables(napi_env env, napi_value exports);

// For src/cli/serve/binding.ts.
void ExportServer(napi_env env, napi_value exports);

}  // namespace donky

#endif  // DONKY_NODE_ADDON_BINDING_BINDING_H_
