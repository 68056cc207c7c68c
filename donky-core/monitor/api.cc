// The C API of donky/donky.h.
#include <cstring>
#include <memory>

#include "donky-core/monitor/domain.h"
#include "donky/donky.h"

struct donky_image : donky::Image {};
struct donky_domain : donky::Domain {};

namespace {

const donky::BackendType* UsableBackend(const char* name,
                                        const char* helper_directory,
                                        donky_error* error) {
  for (const donky::BackendType& type : donky::BackendTypes()) {
    if (strcmp(type.name, name) != 0) continue;
    return type.check(helper_directory, error) ? &type : nullptr;
  }
  donky::Fail(error, DONKY_UNSUPPORTED, "there is no backend named %s", name);
  return nullptr;
}

}  // namespace

bool donky_isolation_check(const char* isolation, const char* helper_directory,
                           donky_error* error) {
  return UsableBackend(isolation, helper_directory, error) != nullptr;
}

donky_image* donky_image_open(const char* path, donky_error* error) {
  auto image = std::make_unique<donky_image>();
  return donky::OpenImage(path, image.get(), error) ? image.release() : nullptr;
}

void donky_image_close(donky_image* image) { delete image; }

donky_domain* donky_domain_create(const donky_image* image,
                                  const donky_domain_options* options,
                                  donky_error* error) {
  const donky::BackendType* type =
      UsableBackend(options->isolation, options->helper_directory, error);
  if (type == nullptr) return nullptr;
  auto domain = std::make_unique<donky_domain>();
  return domain->Start(*type, *image, *options, error) ? domain.release()
                                                       : nullptr;
}

bool donky_call(donky_domain* domain, uint32_t entry, donky_words* words,
                uint64_t timeout_ns, donky_host host, donky_error* error) {
  return domain->Call(entry, words, timeout_ns, host, error);
}

bool donky_bridge_write(donky_domain* domain, const void* from, size_t size) {
  return domain->alive() && domain->bridge()->Write(from, size);
}

bool donky_bridge_read(const donky_domain* domain, void* to, size_t size) {
  return domain->alive() && domain->bridge()->Read(to, size);
}

donky_stats donky_domain_stats(const donky_domain* domain) {
  return domain->stats();
}

bool donky_domain_alive(const donky_domain* domain) { return domain->alive(); }

void donky_domain_end(donky_domain* domain, donky_code code,
                      const char* message) {
  donky_error reason;
  donky::Fail(&reason, code, "%s", message);
  domain->End(reason);
}

void donky_domain_destroy(donky_domain* domain) { delete domain; }
