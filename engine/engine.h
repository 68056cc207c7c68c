// The program in a tenant's domain: one Isolate with one context.
#ifndef DONKY_ENGINE_ENGINE_H_
#define DONKY_ENGINE_ENGINE_H_

namespace donky {

// `extend`, unless null, runs in the new context before any script.
[[noreturn]] void RunEngine(void (*extend)());

}  // namespace donky

#endif  // DONKY_ENGINE_ENGINE_H_
