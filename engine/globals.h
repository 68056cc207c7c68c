// What a tenant has beyond JavaScript's own globals. Each is made when a script
// first looks at it.
#ifndef DONKY_ENGINE_GLOBALS_H_
#define DONKY_ENGINE_GLOBALS_H_

namespace donky {

void InstallGlobals();
void InstallFetch();

}  // namespace donky

#endif  // DONKY_ENGINE_GLOBALS_H_
