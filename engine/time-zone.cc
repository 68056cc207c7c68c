#include "engine/time-zone.h"

#include <string>

// From ICU's unicode/ucal.h, which V8 links but does not install. The variable
// TZ is no substitute: ICU takes "EET" or "Iran" there for an abbreviation.
// NOLINTBEGIN(readability-identifier-naming)
extern "C" {
int32_t ucal_getCanonicalTimeZoneID_78(const char16_t* name, int32_t length,
                                       char16_t* result, int32_t capacity,
                                       int8_t* is_system, int* status);
void ucal_setDefaultTimeZone_78(const char16_t* name, int* status);
}
// NOLINTEND(readability-identifier-naming)

namespace donky {

bool SetTimeZone(String name) {
  constexpr int32_t kMaxLength = 128;
  const std::string ascii = Utf8(name);
  const std::u16string given(ascii.begin(), ascii.end());
  char16_t canonical[kMaxLength + 1] = {};
  int8_t known = 0;
  // A failure is positive.
  int status = 0;
  ucal_getCanonicalTimeZoneID_78(given.c_str(), -1, canonical, kMaxLength,
                                 &known, &status);
  if (status > 0 || known == 0) return false;
  ucal_setDefaultTimeZone_78(canonical, &status);
  v8::Isolate::GetCurrent()->DateTimeConfigurationChangeNotification();
  return status <= 0;
}

}  // namespace donky
