#ifndef DONKY_NODE_ADDON_BINDING_DOMAIN_H_
#define DONKY_NODE_ADDON_BINDING_DOMAIN_H_

#include <node_api.h>

namespace donky {

// Adds the functions of `DomainBinding` in src/domain-binding.ts.
void ExportDomains(napi_env env, napi_value exports);

}  // namespace donky

#endif  // DONKY_NODE_ADDON_BINDING_DOMAIN_H_
