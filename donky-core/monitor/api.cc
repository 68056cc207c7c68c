// The C API of donky/donky.h, and the host's end of donky/api.h.
#include <dlfcn.h>
#include <fcntl.h>
#include <sys/stat.h>

#include <cstring>
#include <memory>

#include "donky-core/filter/filter.h"
#include "donky-core/monitor/registry.h"
#include "donky/donky.h"

struct donky_image {
  std::shared_ptr<const donky::Image> image;
};

struct donky_snapshot {
  std::shared_ptr<const donky::Snapshot> snapshot;
};

struct donky_domain {
  std::shared_ptr<donky::Domain> domain;
};

namespace donky {
namespace {

// The caller's `error` or, if that is null, one to throw away.
class Report : Immovable {
 public:
  explicit Report(donky_error* error)
      : error_(error != nullptr ? error : &spare_) {}
  operator donky_error*() const { return error_; }

 private:
  donky_error spare_;
  donky_error* error_;
};

Context* Unwrap(const donky_context* context) {
  return reinterpret_cast<Context*>(const_cast<donky_context*>(context));
}

std::string HelperDirectory(const char* chosen) {
  if (chosen != nullptr) return chosen;
  Dl_info library{};
  dladdr(reinterpret_cast<void*>(&HelperDirectory), &library);
  const std::string path = library.dli_fname ? library.dli_fname : "";
  const size_t slash = path.rfind('/');
  return slash == std::string::npos ? "." : path.substr(0, slash);
}

const BackendType* UsableBackend(const char* name, const std::string& helpers,
                                 donky_error* error) {
  if (name == nullptr) {
    Fail(error, DONKY_INVALID, "no isolation was named");
    return nullptr;
  }
  for (const BackendType& type : BackendTypes()) {
    if (strcmp(name, "auto") == 0 || strcmp(name, type.name) == 0) {
      return type.check(helpers.c_str(), error) ? &type : nullptr;
    }
  }
  Fail(error, DONKY_UNSUPPORTED, "there is no backend named %s", name);
  return nullptr;
}

// A domain could hold up a writer that blocks, or fill a disk through a file.
bool CheckDoorbells(const donky_doorbells& doorbells, donky_error* error) {
  const auto usable = [](int fd) {
    struct stat status{};
    return fd > 0 && fstat(fd, &status) == 0 && S_ISFIFO(status.st_mode) &&
           (fcntl(fd, F_GETFL) & (O_ACCMODE | O_NONBLOCK)) ==
               (O_WRONLY | O_NONBLOCK);
  };
  return (doorbells.notify == 0 && doorbells.attention == 0) ||
         (usable(doorbells.notify) && usable(doorbells.attention)) ||
         Fail(error, DONKY_INVALID,
              "each doorbell must be the non-blocking write end of a pipe");
}

std::shared_ptr<Domain> Create(const donky_image& image,
                               const donky_domain_options& options,
                               donky_error* error) {
  DomainConfig config{
      .image = image.image,
      .helper_directory = HelperDirectory(options.helper_directory),
      .key_group = options.key_group != nullptr ? options.key_group : "",
      .options = options};
  config.options.key_group = nullptr;
  config.options.isolation = nullptr;
  config.options.helper_directory = nullptr;
  config.options.filter = nullptr;
  config.options.snapshot = nullptr;
  config.type =
      UsableBackend(options.isolation, config.helper_directory, error);
  if (config.type == nullptr || !CheckDoorbells(options.doorbells, error)) {
    return nullptr;
  }
  config.options.public_image &= config.type->in_host;
  std::shared_ptr<const Filter> filter;
  if (options.filter != nullptr) {
    filter = Filter::Compile(*options.filter, error);
    if (filter == nullptr) return nullptr;
  }
  return Registry::Get().Create(
      nullptr, std::move(config), std::move(filter), options.timeout_ns, error,
      options.snapshot != nullptr ? options.snapshot->snapshot : nullptr);
}

// Whoever opens the same file gets the same image, and so its base images and
// its snapshots.
std::shared_ptr<const Image> Shared(std::shared_ptr<const Image> image) {
  static constinit Mutex mutex;
  static auto& open = *new std::vector<std::weak_ptr<const Image>>;
  const Lock lock(mutex);
  std::erase_if(open, [](const auto& each) { return each.expired(); });
  for (const auto& each : open) {
    auto other = each.lock();
    if (other != nullptr && other->identity == image->identity) return other;
  }
  open.emplace_back(image);
  return image;
}

constexpr donky_call_options kDefaultOptions{};

// A call of a domain that has ended fails later, with the reason.
[[gnu::noinline]] bool CheckSealed(const Domain& domain, uint32_t entry,
                                   donky_error* error) {
  return !domain.alive() ||
         Registry::Get().CheckCall(DONKY_HOST, domain.id(), entry, error);
}

}  // namespace

bool Submit(ApiFunction function, donky_words* words, donky_error* error) {
  return Registry::Get().Submit(nullptr, function, 0, words, Report(error));
}

}  // namespace donky

using donky::Registry;
using donky::Report;
using donky::Unwrap;

donky_id donky_self() { return DONKY_HOST; }

bool donky_dcall(donky_id callee, uint32_t entry, donky_words* words,
                 donky_error* error) {
  return Registry::Get().Dcall(DONKY_HOST, callee, entry, {}, words,
                               Report(error));
}

bool donky_isolation_check(const char* isolation, const char* helper_directory,
                           donky_error* error) {
  return donky::UsableBackend(isolation,
                              donky::HelperDirectory(helper_directory),
                              Report(error)) != nullptr;
}

bool donky_isolation_has_code_key(const char* isolation,
                                  const char* helper_directory,
                                  donky_error* error) {
  const Report report(error);
  const std::string helpers = donky::HelperDirectory(helper_directory);
  const auto* type = donky::UsableBackend(isolation, helpers, report);
  if (type == nullptr) return false;
  *report = {};
  return type->has_code_key != nullptr &&
         type->has_code_key(helpers.c_str(), report);
}

donky_image* donky_image_open(const char* path, donky_error* error) {
  auto image = std::make_shared<donky::Image>();
  return donky::OpenImage(path, image.get(), Report(error))
             ? new donky_image{donky::Shared(std::move(image))}
             : nullptr;
}

void donky_image_close(donky_image* image) { delete image; }

donky_id donky_image_lend(const donky_image* image, donky_id domain,
                          donky_error* error) {
  return Registry::Get().Lend(image->image, domain, Report(error));
}

donky_domain* donky_domain_create(const donky_image* image,
                                  const donky_domain_options* options,
                                  donky_error* error) {
  const Report report(error);
  donky_error failure;
  std::shared_ptr<donky::Domain> domain =
      donky::Create(*image, *options, &failure);
  if (domain == nullptr && failure.code == DONKY_LIMIT) {
    donky::FreeSpareArenas();
    for (const donky::BackendType& type : donky::BackendTypes()) {
      if (type.await_ended != nullptr) type.await_ended();
    }
    domain = donky::Create(*image, *options, &failure);
  }
  if (domain != nullptr) return new donky_domain{std::move(domain)};
  *report = failure;
  return nullptr;
}

donky_id donky_domain_id(const donky_domain* domain) {
  return domain->domain->id();
}

const char* donky_domain_isolation(const donky_domain* domain) {
  return domain->domain->config().type->name;
}

donky_stats donky_domain_stats(const donky_domain* domain) {
  return domain->domain->stats();
}

uint64_t donky_domain_footprint(const donky_domain* domain) {
  return domain->domain->footprint();
}

void donky_domain_close_shared(donky_domain* domain) {
  domain->domain->CloseSharedArea();
}

uint64_t donky_domain_memory(const donky_domain* domain) {
  return domain->domain->memory();
}

bool donky_domain_alive(const donky_domain* domain) {
  domain->domain->EndIfLost();
  return domain->domain->alive();
}

void* donky_domain_shared(const donky_domain* domain) {
  return domain->domain->shared_area();
}

bool donky_domain_set_filter(donky_id domain, const donky_filter* filter,
                             donky_error* error) {
  const Report report(error);
  const auto found = Registry::Get().FindControlled(DONKY_HOST, domain, report);
  if (found == nullptr) return false;
  // A filter with no rules still lets the domain close its files.
  auto compiled = donky::Filter::Compile(
      filter != nullptr ? *filter : donky_filter{}, report);
  if (compiled == nullptr) return false;
  found->SetFilter(std::move(compiled));
  return true;
}

void donky_domain_end(donky_domain* domain, donky_code code,
                      const char* message) {
  donky_error reason;
  donky::Fail(&reason, code, "%s", message);
  Registry::Get().End(domain->domain.get(), reason);
}

void donky_domain_destroy(donky_domain* domain) {
  if (domain == nullptr) return;
  donky_domain_end(domain, DONKY_DISPOSED, "was destroyed");
  domain->domain->AwaitCallbacks();
  delete domain;
}

bool donky_domain_checkpoint(donky_domain* domain, donky_error* error) {
  return domain->domain->Checkpoint(Report(error));
}

bool donky_domain_reset(donky_domain* domain, donky_error* error) {
  return domain->domain->Reset(Report(error));
}

donky_snapshot* donky_domain_snapshot(donky_domain* domain,
                                      donky_error* error) {
  auto snapshot = domain->domain->TakeSnapshot(Report(error));
  return snapshot != nullptr ? new donky_snapshot{std::move(snapshot)}
                             : nullptr;
}

void donky_snapshot_free(donky_snapshot* snapshot) { delete snapshot; }

donky_context* donky_context_acquire(donky_domain* domain, donky_error* error) {
  return reinterpret_cast<donky_context*>(
      domain->domain->Acquire({}, Report(error)));
}

void donky_context_release(donky_context* context) {
  Unwrap(context)->domain->Release(Unwrap(context));
}

bool donky_bridge_write(donky_context* context, const void* from, size_t size) {
  return Unwrap(context)->domain->alive() &&
         Unwrap(context)->bridge.Write(from, size);
}

bool donky_bridge_read(const donky_context* context, void* to, size_t size) {
  return Unwrap(context)->domain->alive() &&
         Unwrap(context)->bridge.Read(to, size);
}

bool donky_call(donky_context* context, uint32_t entry, donky_words* words,
                const donky_call_options* options, donky_error* error) {
  const Report report(error);
  const donky::Domain& domain = *Unwrap(context)->domain;
  // The host controls every domain that is not sealed.
  if (domain.sealed() && !donky::CheckSealed(domain, entry, report)) {
    return false;
  }

  [[clang::always_inline]] return Unwrap(context)->Call(
      DONKY_HOST, entry, words,
      options != nullptr ? *options : donky::kDefaultOptions, report);
}

void donky_call_cancel(donky_domain* domain, donky_cancellation* cancellation) {
  __atomic_store_n(&cancellation->cancelled, 1, __ATOMIC_SEQ_CST);
  domain->domain->Interrupt();
  Registry::Get().Cancel(cancellation);
}

bool donky_call_start(donky_domain* domain, uint32_t entry,
                      const donky_words* words, const void* data, size_t size,
                      donky_error* error) {
  const Report report(error);
  donky::Domain& callee = *domain->domain;
  return (!callee.sealed() || donky::CheckSealed(callee, entry, report)) &&
         callee.StartCall(entry, *words, data, size, report);
}

donky_call_state donky_call_poll(donky_domain* domain) {
  return domain->domain->PollCall();
}

donky_context* donky_call_adopt(donky_domain* domain) {
  return reinterpret_cast<donky_context*>(domain->domain->AdoptCall());
}

bool donky_call_join(donky_context* context, donky_words* words,
                     const donky_call_options* options, donky_error* error) {
  if (context == nullptr || !Unwrap(context)->detached()) {
    return donky::Fail(error, DONKY_INVALID, "has no detached call");
  }
  return Unwrap(context)->Join(
      words, options != nullptr ? *options : donky::kDefaultOptions,
      Report(error));
}
