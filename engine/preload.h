// Work that an engine does once, for all the tenants of a base image.
#ifndef DONKY_ENGINE_PRELOAD_H_
#define DONKY_ENGINE_PRELOAD_H_

#include "engine/platform.h"

namespace donky {

// Loads the runtime's parts, and has V8 set up what it otherwise would for a
// first script. No script can tell that it has been done. `argument` is the
// domain's, which says how much to load. The image for sites also has the
// globals that each of them is given.
void Preload(Platform* platform, uint32_t argument);

// V8's flags for that kind of image, each after a space.
const char* ImageFlags(uint32_t argument);

// Takes the page faults of a first script ahead of it. It is for a clone of a
// base image, and no script can tell that it has been done.
void Rehearse();

}  // namespace donky

#endif  // DONKY_ENGINE_PRELOAD_H_
