// The zone that Date and Intl take for local time.
#ifndef DONKY_ENGINE_TIME_ZONE_H_
#define DONKY_ENGINE_TIME_ZONE_H_

#include "engine/values.h"

namespace donky {

// Returns false, and changes nothing, unless ICU has a zone of that name.
bool SetTimeZone(String name);

}  // namespace donky

#endif  // DONKY_ENGINE_TIME_ZONE_H_
