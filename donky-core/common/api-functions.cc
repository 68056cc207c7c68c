// donky/api.h, for the host and for domains.
#include "donky-core/common/api-functions.h"

namespace {

using donky::ApiFunction;

bool Ask(ApiFunction function, donky_words words, donky_error* error) {
  return donky::Submit(function, &words, error);
}

donky_id AskForId(ApiFunction function, donky_words words, donky_error* error) {
  return donky::Submit(function, &words, error) ? words.word[0] : 0;
}

}  // namespace

bool donky_domain_free(donky_id domain, donky_error* error) {
  return Ask(ApiFunction::kDomainFree, {{domain}}, error);
}

bool donky_domain_release(donky_id domain, donky_error* error) {
  return Ask(ApiFunction::kDomainRelease, {{domain}}, error);
}

bool donky_domain_pin(donky_id domain, bool pinned, donky_error* error) {
  return Ask(ApiFunction::kDomainPin, {{domain, pinned}}, error);
}

bool donky_domain_signal(donky_id domain, int signal, donky_error* error) {
  return Ask(ApiFunction::kDomainSignal,
             {{domain, static_cast<uint64_t>(signal)}}, error);
}

donky_id donky_key_alloc(donky_error* error) {
  return AskForId(ApiFunction::kKeyAlloc, {}, error);
}

bool donky_key_assign(donky_id key, donky_id domain, unsigned rights,
                      donky_error* error) {
  return Ask(ApiFunction::kKeyAssign, {{key, domain, rights}}, error);
}

bool donky_key_free(donky_id key, donky_error* error) {
  return Ask(ApiFunction::kKeyFree, {{key}}, error);
}

donky_id donky_region_create(donky_id key, uint64_t size, donky_error* error) {
  return AskForId(ApiFunction::kRegionCreate, {{key, size}}, error);
}

bool donky_region_free(donky_id region, donky_error* error) {
  return Ask(ApiFunction::kRegionFree, {{region}}, error);
}

bool donky_region_protect(donky_id region, unsigned rights,
                          donky_error* error) {
  return Ask(ApiFunction::kRegionProtect, {{region, rights}}, error);
}

bool donky_region_freeze(donky_id region, donky_error* error) {
  return Ask(ApiFunction::kRegionFreeze, {{region, DONKY_READ}}, error);
}

bool donky_region_stash(donky_id region, donky_error* error) {
  return Ask(ApiFunction::kRegionFreeze, {{region, 0}}, error);
}

bool donky_region_thaw(donky_id region, donky_error* error) {
  return Ask(ApiFunction::kRegionThaw, {{region}}, error);
}

bool donky_region_attach(donky_id region, void* at, donky_view* view,
                         donky_error* error) {
  donky_words words{{region, reinterpret_cast<uintptr_t>(at)}};
  if (!donky::Submit(ApiFunction::kRegionAttach, &words, error)) return false;
  // NOLINTNEXTLINE(performance-no-int-to-ptr): the caller's own address.
  *view = {reinterpret_cast<void*>(words.word[0]), words.word[1],
           static_cast<unsigned>(words.word[2])};
  return true;
}

bool donky_region_detach(donky_id region, donky_error* error) {
  return Ask(ApiFunction::kRegionDetach, {{region}}, error);
}

bool donky_dcall_allow(donky_id callee, uint32_t entry, donky_id caller,
                       bool allowed, donky_error* error) {
  return Ask(ApiFunction::kDcallAllow, {{callee, entry, caller, allowed}},
             error);
}
