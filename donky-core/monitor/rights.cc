#include "donky-core/monitor/rights.h"

#include <algorithm>
#include <cinttypes>

namespace donky {
namespace {

bool CheckRights(uint64_t rights, unsigned allowed, donky_error* error) {
  if ((rights & ~uint64_t{allowed}) != 0) {
    return Fail(error, DONKY_INVALID,
                "%#" PRIx64 " is not a set of rights here", rights);
  }
  return (rights & (DONKY_READ | DONKY_WRITE)) != DONKY_WRITE ||
         Fail(error, DONKY_INVALID, "DONKY_WRITE needs DONKY_READ");
}

}  // namespace

Rights::Rights() { domains_[DONKY_HOST] = {.payer = DONKY_HOST}; }

bool Rights::Controls(donky_id actor, donky_id domain) const {
  for (auto it = domains_.find(domain); it != domains_.end();
       it = domains_.find(it->second.parent)) {
    if (it->first == actor) return true;
  }
  return false;
}

bool Rights::CheckAlive(donky_id domain, donky_error* error) const {
  return domains_.contains(domain) ||
         Fail(error, DONKY_DENIED, "there is no domain %" PRIu64, domain);
}

bool Rights::CheckControl(donky_id actor, donky_id domain,
                          donky_error* error) const {
  if (domain == DONKY_HOST) {
    return Fail(error, DONKY_DENIED, "that cannot be done to the host");
  }
  return CheckAlive(domain, error) &&
         (Controls(actor, domain) ||
          Fail(error, DONKY_DENIED,
               "the caller does not control domain %" PRIu64, domain));
}

bool Rights::AddDomain(donky_id domain, donky_id parent,
                       Reservation reservation, donky_error* error) {
  if (!CheckAlive(parent, error)) return false;
  const donky_id payer = parent == DONKY_HOST ? domain : domains_[parent].payer;
  domains_[domain] = {parent, parent, payer, std::move(reservation)};
  domains_[parent].created.insert(domain);
  return true;
}

std::vector<donky_id> Rights::RemoveDomain(donky_id domain) {
  const auto it = domains_.find(domain);
  if (it == domains_.end()) return {};
  Domain& gone = it->second;
  while (!gone.keys.empty()) Set(*gone.keys.begin(), domain, 0);
  for (auto next = keys_.begin(); gone.has_paid && next != keys_.end();) {
    const auto& [key, record] = *next++;
    if (record.payer == domain) Drop(key);
  }
  if (gone.has_frozen) {
    for (auto& [id, region] : regions_) {
      if (region.freezer == domain) Thaw(domain, id, nullptr);
    }
  }
  std::erase_if(callers_, [domain](const auto& permission) {
    const auto [callee, caller, entry] = permission.first;
    return callee == domain || caller == domain;
  });
  if (domains_.contains(gone.creator)) {
    domains_[gone.creator].created.erase(domain);
  }
  const std::vector created(gone.created.begin(), gone.created.end());
  domains_.erase(it);
  return created;
}

bool Rights::Release(donky_id actor, donky_id domain, donky_error* error) {
  if (!CheckControl(actor, domain, error)) return false;
  if (actor == domain) {
    return Fail(error, DONKY_DENIED, "a domain cannot release itself");
  }
  domains_[domain].parent = 0;
  return true;
}

bool Rights::CheckOwner(donky_id actor, donky_id key,
                        donky_error* error) const {
  const auto it = keys_.find(key);
  const auto owns = [&](const auto& holder) {
    return (holder.second & DONKY_OWN) != 0 && Controls(actor, holder.first);
  };
  return (it != keys_.end() && std::ranges::any_of(it->second.holders, owns)) ||
         Fail(error, DONKY_DENIED, "the caller does not own key %" PRIu64, key);
}

void Rights::Set(donky_id key, donky_id domain, unsigned rights) {
  Key& record = keys_[key];
  for (const donky_id region : record.regions) {
    donky_id& affected = changed_.try_emplace(region, domain).first->second;
    if (affected != domain) affected = kAnyone;
  }
  if (rights != 0) {
    record.holders[domain] = rights;
    domains_[domain].keys.insert(key);
    return;
  }
  record.holders.erase(domain);
  domains_[domain].keys.erase(key);
  if (!record.holders.empty()) return;
  for (const donky_id region : record.regions) {
    regions_.erase(region);
    changed_[region] = kAnyone;
  }
  keys_.erase(key);
}

void Rights::Drop(donky_id key) {
  while (keys_.contains(key)) Set(key, keys_[key].holders.begin()->first, 0);
}

donky_id Rights::AddKey(donky_id actor, Reservation reservation,
                        donky_error* error) {
  // A family's members outlast their payer by a moment.
  if (!CheckAlive(actor, error) || !CheckAlive(domains_[actor].payer, error))
    return 0;
  const donky_id key = NewId();
  keys_[key] = {domains_[actor].payer, std::move(reservation)};
  domains_[keys_[key].payer].has_paid = true;
  Set(key, actor, kReadWrite | DONKY_OWN);
  return key;
}

bool Rights::Assign(donky_id actor, donky_id key, donky_id domain,
                    uint64_t rights, donky_error* error) {
  if (!CheckRights(rights, kReadWrite | DONKY_OWN, error) ||
      !CheckAlive(domain, error)) {
    return false;
  }
  const unsigned before =
      domains_[domain].keys.contains(key) ? keys_[key].holders[domain] : 0;
  const bool controls = Controls(actor, domain);
  const bool only_lowers = before != 0 && (rights & ~before) == 0;
  if (!(controls && only_lowers) && !CheckOwner(actor, key, error)) {
    return false;
  }
  if (!controls && (before & DONKY_OWN) != 0 && (before & ~rights) != 0) {
    return Fail(error, DONKY_DENIED,
                "domain %" PRIu64 " owns key %" PRIu64 " too", domain, key);
  }
  Set(key, domain, static_cast<unsigned>(rights));
  return true;
}

bool Rights::FreeKey(donky_id actor, donky_id key, donky_error* error) {
  if (!CheckOwner(actor, key, error)) return false;
  if (const size_t regions = keys_[key].regions.size(); regions != 0) {
    return Fail(error, DONKY_BUSY, "key %" PRIu64 " is in use by %zu region(s)",
                key, regions);
  }
  Drop(key);
  return true;
}

donky_id Rights::AddRegion(donky_id key, Reservation reservation) {
  const donky_id region = NewId();
  regions_[region] = {key, std::move(reservation)};
  keys_[key].regions.insert(region);
  return region;
}

// The region, if `actor` may change it.
Rights::Region* Rights::Change(donky_id actor, donky_id region,
                               donky_error* error) {
  const auto it = regions_.find(region);
  if (it == regions_.end() || !CheckOwner(actor, it->second.key, nullptr)) {
    Fail(error, DONKY_DENIED,
         "the caller does not own the key of region %" PRIu64, region);
    return nullptr;
  }
  changed_[region] = kAnyone;
  return &it->second;
}

bool Rights::FreeRegion(donky_id actor, donky_id region, donky_error* error) {
  const Region* record = Change(actor, region, error);
  if (record == nullptr) return false;
  keys_[record->key].regions.erase(region);
  regions_.erase(region);
  return true;
}

bool Rights::Protect(donky_id actor, donky_id region, uint64_t rights,
                     donky_error* error) {
  if (!CheckRights(rights, kReadWrite, error)) return false;
  Region* record = Change(actor, region, error);
  if (record != nullptr) record->protection = static_cast<unsigned>(rights);
  return record != nullptr;
}

bool Rights::Freeze(donky_id actor, donky_id region, uint64_t rights,
                    donky_error* error) {
  if (!CheckRights(rights, DONKY_READ, error)) return false;
  Region* record = Change(actor, region, error);
  if (record == nullptr) return false;
  if (record->freezer != 0 && !Controls(actor, record->freezer)) {
    return Fail(error, DONKY_BUSY, "another owner has frozen region %" PRIu64,
                region);
  }
  domains_[actor].has_frozen = true;
  record->freezer = actor;
  record->frozen = static_cast<unsigned>(rights);
  return true;
}

bool Rights::Thaw(donky_id actor, donky_id region, donky_error* error) {
  const auto it = regions_.find(region);
  if (it == regions_.end() || !Controls(actor, it->second.freezer)) {
    return Fail(error, DONKY_DENIED,
                "the caller has not frozen region %" PRIu64, region);
  }
  it->second.freezer = 0;
  it->second.frozen = kReadWrite;
  changed_[region] = kAnyone;
  return true;
}

Rights::Access Rights::AccessTo(donky_id region, donky_id domain) const {
  const auto it = regions_.find(region);
  if (it == regions_.end()) return {};
  const Region& record = it->second;
  const auto& holders = keys_.at(record.key).holders;
  const auto holder = holders.find(domain);
  if (holder == holders.end()) return {};
  const unsigned granted = holder->second & kReadWrite;
  const unsigned thawed = granted & record.protection;
  const bool exempt = domain == record.freezer || domain == DONKY_HOST;
  return {granted, thawed, exempt ? thawed : thawed & record.frozen};
}

bool Rights::Allow(donky_id actor, donky_id callee, uint32_t entry,
                   donky_id caller, Reservation reservation,
                   donky_error* error) {
  if (!CheckControl(actor, callee, error) || !CheckAlive(caller, error)) {
    return false;
  }
  callers_.try_emplace({callee, caller, entry}, std::move(reservation));
  return true;
}

bool Rights::Forbid(donky_id actor, donky_id callee, uint32_t entry,
                    donky_id caller, donky_error* error) {
  if (!CheckControl(actor, callee, error)) return false;
  const uint32_t first = entry == DONKY_EVERY_ENTRY ? 0 : entry;
  callers_.erase(callers_.lower_bound({callee, caller, first}),
                 callers_.upper_bound({callee, caller, entry}));
  return true;
}

bool Rights::CheckCall(donky_id caller, donky_id callee, uint32_t entry,
                       donky_error* error) const {
  return Controls(caller, callee) ||
         callers_.contains({callee, caller, entry}) ||
         callers_.contains({callee, caller, DONKY_EVERY_ENTRY}) ||
         Fail(error, DONKY_DENIED,
              "the caller may not call entry %" PRIu32 " of domain %" PRIu64,
              entry, callee);
}

}  // namespace donky
