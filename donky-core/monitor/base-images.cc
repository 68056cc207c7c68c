#include "donky-core/monitor/base-images.h"

#include <list>

#include "donky-core/monitor/registry.h"

namespace donky {
namespace {

constexpr size_t kMaxKinds = 32;

struct Entry {
  DomainKind kind;
  // Held while the image is made, so that others of its kind wait for it.
  Mutex mutex;
  std::shared_ptr<const Snapshot> image GUARDED_BY(mutex);
  const Nanos expiry = Now() + kImageLifetime;
};

std::shared_ptr<Entry> EntryFor(const DomainKind& kind) {
  static constinit Mutex mutex;
  // The latest first. Never destroyed: other threads may be using it at exit.
  static auto& entries = *new std::list<std::shared_ptr<Entry>>;
  const Lock lock(mutex);
  std::erase_if(entries, [now = Now()](const auto& entry) {
    return now >= entry->expiry;
  });
  const auto found = std::ranges::find(entries, kind, &Entry::kind);
  if (found != entries.end()) {
    entries.splice(entries.begin(), entries, found);
  } else {
    if (entries.size() == kMaxKinds) entries.pop_back();
    entries.emplace_front(std::make_shared<Entry>())->kind = kind;
  }
  return entries.front();
}

// The domain has no host, no filter and no doorbell, and is never called. It is
// in no key group, whose other members could change it.
std::shared_ptr<Domain> Boot(const DomainConfig& like, donky_error* error) {
  DomainConfig config = DomainConfig::Plain(like.kind());
  config.helper_directory = like.helper_directory;
  config.options.timeout_ns = like.options.timeout_ns;
  return Registry::Get().Create(nullptr, std::move(config), nullptr,
                                like.options.timeout_ns, error);
}

std::shared_ptr<const Snapshot> Make(const DomainConfig& like,
                                     donky_error* error) {
  const std::shared_ptr<Domain> domain = Boot(like, error);
  if (domain == nullptr) return nullptr;
  std::shared_ptr<const Snapshot> image = domain->TakeSnapshot(error);
  Registry::Get().End(domain.get(), {.code = DONKY_DISPOSED});
  return image;
}

}  // namespace

std::shared_ptr<const Snapshot> BaseImageFor(const DomainConfig& config,
                                             donky_error* error) {
  const std::shared_ptr<Entry> entry = EntryFor(config.kind());
  const Lock lock(entry->mutex);
  if (entry->image == nullptr) entry->image = Make(config, error);
  return entry->image;
}

SpareArena SpareArenaFor(const DomainConfig& config) {
  bool should_make = false;
  SpareArena spare = TakeSpareArena(config.kind(), &should_make);
  if (!should_make) return spare;
  donky_error error;
  if (const std::shared_ptr<Domain> domain = Boot(config, &error)) {
    domain->BecomeSpare();
    Registry::Get().End(domain.get(), {.code = DONKY_DISPOSED});
  }
  return TakeSpareArena(config.kind(), nullptr);
}

}  // namespace donky
