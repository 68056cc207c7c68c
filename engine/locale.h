// The tenant's default time zone and locale, for Date and Intl.
#ifndef DONKY_ENGINE_LOCALE_H_
#define DONKY_ENGINE_LOCALE_H_

#include "engine/values.h"

namespace donky {

// Each returns false if ICU does not know the name.
bool SetTimeZone(String name);
bool SetLocale(String language_tag);

// For a script's TZ. It takes the place of the tenant's zone until
// RestoreTimeZone() or SetTimeZone(). An unknown name means UTC.
void OverrideTimeZone(String name);
void RestoreTimeZone();

}  // namespace donky

#endif  // DONKY_ENGINE_LOCALE_H_
