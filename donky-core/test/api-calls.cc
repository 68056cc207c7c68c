// The functions of api.h as entries. The test image and the tests both have
// this file, so that a test can make the same call as anyone.
#include <cstdlib>
#include <string_view>

#include "donky-core/test/image.h"

namespace donky::test {
namespace {

thread_local donky_error last_error;

bool Attach(const uint64_t* in, uint64_t* out, donky_error* error) {
  donky_view view{};
  // NOLINTNEXTLINE(performance-no-int-to-ptr)
  void* at = reinterpret_cast<void*>(in[1]);
  if (!donky_region_attach(in[0], at, &view, error)) return false;
  out[0] = reinterpret_cast<uint64_t>(view.data);
  out[1] = view.size;
  out[2] = view.rights;
  return true;
}

bool Dcall(const uint64_t* in, uint64_t* out, donky_error* error) {
  donky_words words{{in[2], in[3], in[4], in[5]}};
  if (!donky_dcall(in[0], static_cast<uint32_t>(in[1]), &words, error)) {
    return false;
  }
  for (int i = 0; i < DONKY_WORD_COUNT - 1; ++i) out[i] = words.word[i];
  return true;
}

bool Dispatch(uint32_t entry, const uint64_t* in, uint64_t* out,
              donky_error* error) {
  const auto narrow = [in](int i) { return static_cast<uint32_t>(in[i]); };
  const auto made = [out](donky_id id) { return (*out = id) != 0; };
  switch (entry) {
    case kSelf:
      return made(donky_self());
    case kDomainFree:
      return donky_domain_free(in[0], error);
    case kDomainRelease:
      return donky_domain_release(in[0], error);
    case kDomainPin:
      return donky_domain_pin(in[0], in[1] != 0, error);
    case kDomainSignal:
      return donky_domain_signal(in[0], static_cast<int>(in[1]), error);
    case kKeyAlloc:
      return made(donky_key_alloc(error));
    case kKeyAssign:
      return donky_key_assign(in[0], in[1], narrow(2), error);
    case kKeyFree:
      return donky_key_free(in[0], error);
    case kRegionCreate:
      return made(donky_region_create(in[0], in[1], error));
    case kRegionFree:
      return donky_region_free(in[0], error);
    case kRegionProtect:
      return donky_region_protect(in[0], narrow(1), error);
    case kRegionFreeze:
      return donky_region_freeze(in[0], error);
    case kRegionStash:
      return donky_region_stash(in[0], error);
    case kRegionThaw:
      return donky_region_thaw(in[0], error);
    case kRegionAttach:
      return Attach(in, out, error);
    case kRegionDetach:
      return donky_region_detach(in[0], error);
    case kDcallAllow:
      return donky_dcall_allow(in[0], narrow(1), in[2], in[3] != 0, error);
    case kDcall:
      return Dcall(in, out, error);
    default:
      abort();
  }
}

}  // namespace

void CallApi(uint32_t entry, donky_words* words) {
  if (entry == kLastError) {
    *words = {{last_error.code, last_error.access, last_error.address,
               std::hash<std::string_view>()(last_error.message)}};
    return;
  }
  const donky_words in = *words;
  *words = {};
  donky_error error{};
  if (Dispatch(entry, in.word, &words->word[1], &error)) return;
  // Every failure must say why.
  if (error.code == DONKY_OK || error.message[0] == 0) abort();
  words->word[0] = error.code;
  last_error = error;
}

}  // namespace donky::test
