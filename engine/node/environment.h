// The object that is `process.env`.
#ifndef DONKY_ENGINE_NODE_ENVIRONMENT_H_
#define DONKY_ENGINE_NODE_ENVIRONMENT_H_

#include "engine/values.h"

namespace donky::node {

// An empty object. As in Node, what is assigned to it becomes a string, and
// assigning TZ changes the time zone, until TZ is deleted.
v8::MaybeLocal<v8::Object> NewEnvironment();

// For the host's variables. Its TZ must not overrule its option `timeZone`.
void GiveVariable(v8::Local<v8::Object> environment, String name, String value);

}  // namespace donky::node

#endif  // DONKY_ENGINE_NODE_ENVIRONMENT_H_
