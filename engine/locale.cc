#include "engine/locale.h"

#include <string>

#include "engine/warm-up.h"

// From ICU's ucal.h and uloc.h, which V8 links but does not install. The
// variable TZ is no substitute: ICU takes "EET" or "Iran" there for an
// abbreviation. NOLINTBEGIN(readability-identifier-naming)
extern "C" {
int32_t ucal_getCanonicalTimeZoneID_78(const char16_t* name, int32_t length,
                                       char16_t* result, int32_t capacity,
                                       int8_t* is_system, int* status);
int32_t ucal_getDefaultTimeZone_78(char16_t* result, int32_t capacity,
                                   int* status);
void ucal_setDefaultTimeZone_78(const char16_t* name, int* status);
int32_t uloc_forLanguageTag_78(const char* tag, char* result, int32_t capacity,
                               int32_t* parsed, int* status);
void uloc_setDefault_78(const char* name, int* status);
}
// NOLINTEND(readability-identifier-naming)

namespace donky {
namespace {

constexpr int32_t kMaxZoneLength = 128;

// The tenant's own zone, while a script's has taken its place.
char16_t own_zone[kMaxZoneLength + 1];

bool UseZone(const char16_t* name) {
  warm_up::Spoil("it has set its time zone");
  char16_t canonical[kMaxZoneLength + 1] = {};
  int8_t known = 0;
  // A failure is positive.
  int status = 0;
  ucal_getCanonicalTimeZoneID_78(name, -1, canonical, kMaxZoneLength, &known,
                                 &status);
  // It also knows offsets, such as GMT+09:00.
  if (status > 0) return false;
  ucal_setDefaultTimeZone_78(canonical, &status);
  v8::Isolate::GetCurrent()->DateTimeConfigurationChangeNotification();
  return status <= 0;
}

bool UseZone(String name) {
  if (name->Length() > kMaxZoneLength) return false;
  const std::string ascii = Utf8(name);
  return UseZone(std::u16string(ascii.begin(), ascii.end()).c_str());
}

}  // namespace

bool SetTimeZone(String name) {
  if (!UseZone(name)) return false;
  own_zone[0] = 0;
  return true;
}

void OverrideTimeZone(String name) {
  if (own_zone[0] == 0) {
    int status = 0;
    ucal_getDefaultTimeZone_78(own_zone, kMaxZoneLength, &status);
  }
  if (!UseZone(name)) UseZone(u"UTC");
}

void RestoreTimeZone() {
  if (own_zone[0] != 0) UseZone(own_zone);
  own_zone[0] = 0;
}

bool SetLocale(String language_tag) {
  constexpr int32_t kMaxLength = 256;
  const std::string tag = Utf8(language_tag);
  char name[kMaxLength + 1] = {};
  int32_t parsed = 0;
  int status = 0;
  uloc_forLanguageTag_78(tag.c_str(), name, kMaxLength, &parsed, &status);
  if (status > 0 || static_cast<size_t>(parsed) != tag.size()) return false;
  uloc_setDefault_78(name, &status);
  v8::Isolate::GetCurrent()->LocaleConfigurationChangeNotification();
  return status <= 0;
}

}  // namespace donky
