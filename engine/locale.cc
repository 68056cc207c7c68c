#include "engine/locale.h"

#include <string>

// From ICU's ucal.h and uloc.h, which V8 links but does not install. The
// variable TZ is no substitute: ICU takes "EET" or "Iran" there for an
// abbreviation. NOLINTBEGIN(readability-identifier-naming)
extern "C" {
int32_t ucal_getCanonicalTimeZoneID_78(const char16_t* name, int32_t length,
                                       char16_t* result, int32_t capacity,
                                       int8_t* is_system, int* status);
void ucal_setDefaultTimeZone_78(const char16_t* name, int* status);
int32_t uloc_forLanguageTag_78(const char* tag, char* result, int32_t capacity,
                               int32_t* parsed, int* status);
void uloc_setDefault_78(const char* name, int* status);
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
  // It also knows offsets, such as GMT+09:00.
  if (status > 0) return false;
  ucal_setDefaultTimeZone_78(canonical, &status);
  v8::Isolate::GetCurrent()->DateTimeConfigurationChangeNotification();
  return status <= 0;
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
