#include "donky-core/test/model.h"

#include <algorithm>

namespace donky::test {
namespace {

bool Meaningful(unsigned rights, unsigned possible) {
  return (rights & ~possible) == 0 &&
         (rights & (DONKY_READ | DONKY_WRITE)) != DONKY_WRITE;
}

}  // namespace

bool Model::Controls(donky_id actor, donky_id domain) const {
  for (; domains.contains(domain); domain = domains.at(domain).creator) {
    if (domain == actor) return true;
    if (domains.at(domain).released) break;
  }
  return false;
}

unsigned Model::RightsOf(donky_id domain, donky_id key) const {
  return keys.contains(key) && keys.at(key).contains(domain)
             ? keys.at(key).at(domain)
             : 0;
}

bool Model::Owns(donky_id actor, donky_id key) const {
  return std::ranges::any_of(domains, [&](const auto& domain) {
    return (RightsOf(domain.first, key) & DONKY_OWN) != 0 &&
           Controls(actor, domain.first);
  });
}

bool Model::OwnsRegion(donky_id actor, donky_id region) const {
  return regions.contains(region) && Owns(actor, regions.at(region).key);
}

bool Model::MayCall(donky_id caller, donky_id callee, uint32_t entry) const {
  return Controls(caller, callee) ||
         (domains.contains(callee) &&
          (allowed_.contains({callee, entry, caller}) ||
           allowed_.contains({callee, DONKY_EVERY_ENTRY, caller})));
}

unsigned Model::AccessOf(donky_id domain, donky_id region) const {
  if (!regions.contains(region)) return 0;
  const Region& it = regions.at(region);
  const bool held_back =
      it.freezer != 0 && it.freezer != domain && domain != DONKY_HOST;
  return RightsOf(domain, it.key) & it.protection & (held_back ? it.left : ~0U);
}

void Model::Sweep() {
  // A domain's ID is above its creator's, so one pass does.
  std::erase_if(domains, [&](const auto& domain) {
    return domain.first != DONKY_HOST &&
           !domains.contains(domain.second.creator);
  });
  for (auto& [key, holders] : keys) {
    std::erase_if(holders, [&](const auto& holder) {
      return holder.second == 0 || !domains.contains(holder.first);
    });
  }
  std::erase_if(keys, [&](const auto& key) {
    return key.second.empty() || !domains.contains(payers_.at(key.first));
  });
  std::erase_if(regions, [&](const auto& region) {
    return !keys.contains(region.second.key);
  });
  for (auto& [id, region] : regions) {
    if (!domains.contains(region.freezer)) region.freezer = 0;
  }
}

void Model::AddDomain(donky_id creator, donky_id domain) {
  domains[domain] = {creator};
}

donky_code Model::FreeDomain(donky_id actor, donky_id domain) {
  if (!Controls(actor, domain) || domain == DONKY_HOST) return DONKY_DENIED;
  domains.erase(domain);
  Sweep();
  return DONKY_OK;
}

donky_code Model::Release(donky_id actor, donky_id domain) {
  if (!Controls(actor, domain) || domain == actor) return DONKY_DENIED;
  domains.at(domain).released = true;
  return DONKY_OK;
}

void Model::AddKey(donky_id actor, donky_id key) {
  keys[key][actor] = DONKY_READ | DONKY_WRITE | DONKY_OWN;
  while (domains.at(actor).creator > DONKY_HOST)
    actor = domains.at(actor).creator;
  payers_[key] = actor;
}

donky_code Model::Assign(donky_id actor, donky_id key, donky_id domain,
                         unsigned rights) {
  if (!Meaningful(rights, DONKY_READ | DONKY_WRITE | DONKY_OWN)) {
    return DONKY_INVALID;
  }
  if (!keys.contains(key) || !domains.contains(domain)) return DONKY_DENIED;
  const unsigned before = RightsOf(domain, key);
  const bool raises = (rights & ~before) != 0;
  const bool lowers = (before & ~rights) != 0;
  const bool permitted =
      Controls(actor, domain)
          ? Owns(actor, key) || (before != 0 && !raises)
          : Owns(actor, key) && !(lowers && (before & DONKY_OWN) != 0);
  if (!permitted) return DONKY_DENIED;
  keys[key][domain] = rights;
  Sweep();
  return DONKY_OK;
}

donky_code Model::FreeKey(donky_id actor, donky_id key) {
  if (!Owns(actor, key)) return DONKY_DENIED;
  for (const auto& [id, region] : regions) {
    if (region.key == key) return DONKY_BUSY;
  }
  keys.erase(key);
  return DONKY_OK;
}

donky_code Model::FreeRegion(donky_id actor, donky_id region) {
  if (!OwnsRegion(actor, region)) return DONKY_DENIED;
  regions.erase(region);
  return DONKY_OK;
}

donky_code Model::Protect(donky_id actor, donky_id region, unsigned rights) {
  if (!Meaningful(rights, DONKY_READ | DONKY_WRITE)) return DONKY_INVALID;
  if (!OwnsRegion(actor, region)) return DONKY_DENIED;
  regions.at(region).protection = rights;
  return DONKY_OK;
}

donky_code Model::Freeze(donky_id actor, donky_id region, unsigned left) {
  if (!OwnsRegion(actor, region)) return DONKY_DENIED;
  if (regions.at(region).freezer != 0 && Thaw(actor, region) != DONKY_OK) {
    return DONKY_BUSY;
  }
  regions.at(region).freezer = actor;
  regions.at(region).left = left;
  return DONKY_OK;
}

donky_code Model::Thaw(donky_id actor, donky_id region) {
  if (!regions.contains(region) ||
      !Controls(actor, regions.at(region).freezer)) {
    return DONKY_DENIED;
  }
  regions.at(region).freezer = 0;
  return DONKY_OK;
}

donky_code Model::Attach(donky_id actor, donky_id region) const {
  return regions.contains(region) &&
                 (RightsOf(actor, regions.at(region).key) & DONKY_READ) != 0
             ? DONKY_OK
             : DONKY_DENIED;
}

donky_code Model::Allow(donky_id actor, donky_id callee, uint32_t entry,
                        donky_id caller, bool allowed) {
  if (!Controls(actor, callee) || callee == DONKY_HOST) return DONKY_DENIED;
  if (allowed) {
    if (!domains.contains(caller)) return DONKY_DENIED;
    allowed_.insert({callee, entry, caller});
    return DONKY_OK;
  }
  std::erase_if(allowed_, [&](const auto& leave) {
    const auto [of, one, to] = leave;
    return of == callee && to == caller &&
           (one == entry || entry == DONKY_EVERY_ENTRY);
  });
  return DONKY_OK;
}

}  // namespace donky::test
