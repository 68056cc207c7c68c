// What a script sees of the host: its functions, and `console`.
#ifndef DONKY_ENGINE_HOST_H_
#define DONKY_ENGINE_HOST_H_

#include "engine/values.h"

namespace donky {

v8::MaybeLocal<v8::Function> NewHostFunction(uint32_t number);

// `console` is compiled when a script first looks at it.
void InstallConsole();

void ReportRejection(Value reason);

}  // namespace donky

#endif  // DONKY_ENGINE_HOST_H_
