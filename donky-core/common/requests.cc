// donky/api.h, for the host and for domains.
#include "donky-core/common/requests.h"

namespace {

using donky::Request;

bool Ask(Request request, donky_words words, donky_error* error) {
  return donky::Submit(request, &words, error);
}

donky_id AskForId(Request request, donky_words words, donky_error* error) {
  return donky::Submit(request, &words, error) ? words.word[0] : 0;
}

}  // namespace

bool donky_domain_free(donky_id domain, donky_error* error) {
  return Ask(Request::kDomainFree, {{domain}}, error);
}

bool donky_domain_release(donky_id domain, donky_error* error) {
  return Ask(Request::kDomainRelease, {{domain}}, error);
}

bool donky_domain_pin(donky_id domain, bool pinned, donky_error* error) {
  return Ask(Request::kDomainPin, {{domain, pinned}}, error);
}

bool donky_domain_signal(donky_id domain, int signal, donky_error* error) {
  return Ask(Request::kDomainSignal, {{domain, static_cast<uint64_t>(signal)}},
             error);
}

donky_id donky_key_alloc(donky_error* error) {
  return AskForId(Request::kKeyAlloc, {}, error);
}

bool donky_key_assign(donky_id key, donky_id domain, unsigned rights,
                      donky_error* error) {
  return Ask(Request::kKeyAssign, {{key, domain, rights}}, error);
}

bool donky_key_free(donky_id key, donky_error* error) {
  return Ask(Request::kKeyFree, {{key}}, error);
}

donky_id donky_region_create(donky_id key, uint64_t size, donky_error* error) {
  return AskForId(Request::kRegionCreate, {{key, size}}, error);
}

bool donky_region_free(donky_id region, donky_error* error) {
  return Ask(Request::kRegionFree, {{region}}, error);
}

bool donky_region_protect(donky_id region, unsigned rights,
                          donky_error* error) {
  return Ask(Request::kRegionProtect, {{region, rights}}, error);
}

bool donky_region_freeze(donky_id region, donky_error* error) {
  return Ask(Request::kRegionFreeze, {{region, DONKY_READ}}, error);
}

bool donky_region_stash(donky_id region, donky_error* error) {
  return Ask(Request::kRegionFreeze, {{region, 0}}, error);
}

bool donky_region_thaw(donky_id region, donky_error* error) {
  return Ask(Request::kRegionThaw, {{region}}, error);
}

bool donky_region_attach(donky_id region, void* at, donky_view* view,
                         donky_error* error) {
  donky_words words{{region, reinterpret_cast<uintptr_t>(at)}};
  if (!donky::Submit(Request::kRegionAttach, &words, error)) return false;
  // NOLINTNEXTLINE(performance-no-int-to-ptr): the caller's own address.
  *view = {reinterpret_cast<void*>(words.word[0]), words.word[1],
           static_cast<unsigned>(words.word[2])};
  return true;
}

bool donky_region_detach(donky_id region, donky_error* error) {
  return Ask(Request::kRegionDetach, {{region}}, error);
}

bool donky_dcall_allow(donky_id callee, uint32_t entry, donky_id caller,
                       bool allowed, donky_error* error) {
  return Ask(Request::kDcallAllow, {{callee, entry, caller, allowed}}, error);
}
