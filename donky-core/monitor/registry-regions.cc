// Regions. Each is a memory file, which every holder maps for itself with the
// protection that its rights give.
#include <sys/mman.h>

#include <cerrno>
#include <cinttypes>

#include "donky-core/monitor/memory-file.h"
#include "donky-core/monitor/quota.h"
#include "donky-core/monitor/registry.h"

namespace donky {

bool Registry::CreateRegion(Domain* actor, donky_words* words,
                            donky_error* error) {
  constexpr size_t kMaxSize = 1024 * kGiB;
  const donky_id key = words->word[0];
  const uint64_t size = words->word[1];
  if (!rights_.CheckOwner(IdOf(actor), key, error)) return false;
  if (size == 0) return Fail(error, DONKY_INVALID, "a region cannot be empty");
  if (size > kMaxSize) {
    return Fail(error, DONKY_LIMIT, "a region may be at most 1 TiB");
  }
  Region region{.size = PageUp(size)};
  Reservation object;
  if (!TakeObject(actor, &object, error) ||
      !TakeMemory(actor, region.size, &region.memory, error) ||
      !DescriptorQuota().Take(1, &region.descriptor, error)) {
    return false;
  }
  region.file = CreateMemoryFile("donky-region", region.size, error);
  if (!region.file) return false;
  words->word[0] = rights_.AddRegion(key, std::move(object));
  regions_[words->word[0]] = std::move(region);
  return true;
}

bool Registry::Attach(Domain* actor, donky_words* words, donky_error* error) {
  const donky_id region = words->word[0];
  const uintptr_t at = words->word[1];
  if ((rights_.AccessTo(region, IdOf(actor)).granted & DONKY_READ) == 0) {
    return Fail(error, DONKY_DENIED, "the caller may not read region %" PRIu64,
                region);
  }
  if (actor != nullptr) return AttachToDomain(actor, region, at, words, error);
  return at == 0
             ? AttachToHost(region, words, error)
             : Fail(error, DONKY_INVALID, "the host cannot choose the address");
}

// Attaching again adds the rights that the host has gained, and takes none
// away.
bool Registry::AttachToHost(donky_id region, donky_words* words,
                            donky_error* error) {
  const Region& record = regions_.at(region);
  if (!host_views_.contains(region)) {
    HostView view{.size = record.size};
    if (!MappingQuota().Take(1, &view.mapping, error)) return false;
    view.data = MapMemoryFile(record.file.get(), view.size, PROT_NONE, error);
    if (view.data == nullptr) return false;
    host_views_[region] = std::move(view);
  }
  HostView& view = host_views_[region];
  const unsigned rights =
      view.rights | rights_.AccessTo(region, DONKY_HOST).now;
  if (mprotect(view.data, view.size, ProtOfRights(rights)) != 0) {
    return FailErrno(error, errno, "protect the host's view");
  }
  view.rights = rights;
  *words = {{reinterpret_cast<uintptr_t>(view.data), view.size, rights}};
  return true;
}

bool Registry::AttachToDomain(Domain* domain, donky_id region, uintptr_t at,
                              donky_words* words, donky_error* error) {
  Region& record = regions_.at(region);
  const unsigned rights = rights_.AccessTo(region, domain->id()).now;
  uintptr_t address = 0;
  if (!domain->Attach(region, at, record.size, &address, error)) return false;
  if (!domain->Show(region, record.file.get(), rights)) {
    return Fail(error, DONKY_DISPOSED, "the domain has ended");
  }
  record.attached.insert(domain->id());
  *words = {{address, record.size, rights}};
  return true;
}

void Registry::Reattach(Domain* domain, donky_id region, uintptr_t at) {
  const Lock lock(mutex_);
  donky_words view{};
  donky_error error;
  if (regions_.contains(region) &&
      !AttachToDomain(domain, region, at, &view, &error)) {
    domain->Halt(error);
  }
}

bool Registry::Detach(Domain* actor, donky_id region, donky_error* error) {
  if (actor != nullptr) {
    if (actor->Detach(region, true)) return true;
  } else if (const auto view = host_views_.extract(region)) {
    munmap(view.mapped().data, view.mapped().size);
    return true;
  }
  return Fail(error, DONKY_INVALID, "region %" PRIu64 " is not attached",
              region);
}

bool Registry::UpdateViews(std::optional<unsigned> host_limit,
                           std::vector<std::shared_ptr<Domain>>* halted,
                           donky_error* error) {
  bool updated = true;
  for (const auto& [region, affected] : rights_.TakeChanged()) {
    const bool exists = rights_.Exists(region);
    Region& record = regions_.at(region);
    // Returns whether the holder no longer has a view.
    const auto update = [&](donky_id holder) REQUIRES(mutex_) {
      const auto entry = domains_.find(holder);
      if (entry == domains_.end()) return true;
      Domain& domain = *entry->second.domain;
      const bool attached =
          exists ? domain.Show(region, record.file.get(),
                               rights_.AccessTo(region, holder).now)
                 : domain.Detach(region, false);
      if (!domain.alive()) halted->push_back(entry->second.domain);
      return !attached;
    };
    if (affected == Rights::kAnyone) {
      std::erase_if(record.attached, update);
    } else if (record.attached.contains(affected) && update(affected)) {
      record.attached.erase(affected);
    }
    if (!exists) regions_.erase(region);
    if (!host_limit || !host_views_.contains(region)) continue;
    if (!exists) {
      Detach(nullptr, region, nullptr);
      continue;
    }
    HostView& view = host_views_[region];
    view.rights |= rights_.AccessTo(region, DONKY_HOST).now;
    view.rights &= *host_limit;
    if (mprotect(view.data, view.size, ProtOfRights(view.rights)) != 0) {
      updated = FailErrno(error, errno, "protect the host's view");
    }
  }
  return updated;
}

Registry::FaultKind Registry::ClassifyFault(const Domain& domain,
                                            uintptr_t address,
                                            donky_access access) {
  if (access != DONKY_ACCESS_READ && access != DONKY_ACCESS_WRITE) {
    return FaultKind::kDenied;
  }
  const unsigned needed =
      access == DONKY_ACCESS_READ ? DONKY_READ : DONKY_WRITE;
  const Lock lock(mutex_);
  const donky_id region = domain.RegionAt(address);
  const Rights::Access rights = rights_.AccessTo(region, domain.id());
  if ((rights.now & needed) != 0) return FaultKind::kAllowed;
  return (rights.thawed & needed) != 0 &&
                 regions_.at(region).freezer != std::this_thread::get_id()
             ? FaultKind::kFrozen
             : FaultKind::kDenied;
}

}  // namespace donky
