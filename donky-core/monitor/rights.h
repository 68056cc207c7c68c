// Who may do what: the take-grant rules of donky/api.h. Pure, and not
// thread-safe.
//
//   create   a domain, a key or a region belongs to whoever made it
//   grant    an owner gives rights to a key; a controller opens an entry
//   take     only an owner raises rights, its own included
//   remove   anyone lowers what it controls, or releases it
#ifndef DONKY_MONITOR_RIGHTS_H_
#define DONKY_MONITOR_RIGHTS_H_

#include <map>
#include <set>
#include <tuple>
#include <vector>

#include "donky-core/monitor/account.h"

namespace donky {

// Each `reservation` is kept for as long as the object that it pays for.
class Rights {
 public:
  Rights();

  // An ID for something that has no rights of its own, or not yet.
  donky_id NewId() { return ++last_id_; }

  bool AddDomain(donky_id domain, donky_id parent, Reservation reservation,
                 donky_error* error);
  // Drops all its rights, and the keys that it pays for. Returns the domains
  // that it created.
  std::vector<donky_id> RemoveDomain(donky_id domain);
  bool Release(donky_id actor, donky_id domain, donky_error* error);
  bool CheckControl(donky_id actor, donky_id domain, donky_error* error) const;

  donky_id AddKey(donky_id actor, Reservation reservation, donky_error* error);
  bool Assign(donky_id actor, donky_id key, donky_id domain, uint64_t rights,
              donky_error* error);
  bool FreeKey(donky_id actor, donky_id key, donky_error* error);
  bool CheckOwner(donky_id actor, donky_id key, donky_error* error) const;

  // For a key that CheckOwner() has passed.
  donky_id AddRegion(donky_id key, Reservation reservation);
  bool FreeRegion(donky_id actor, donky_id region, donky_error* error);
  bool Protect(donky_id actor, donky_id region, uint64_t rights,
               donky_error* error);
  bool Freeze(donky_id actor, donky_id region, uint64_t rights,
              donky_error* error);
  bool Thaw(donky_id actor, donky_id region, donky_error* error);

  // What a domain may do with a region, as DONKY_READ and DONKY_WRITE.
  struct Access {
    // By its own right to the key.
    unsigned granted = 0;
    // What the region's protection leaves of that, and what a freeze does.
    unsigned thawed = 0;
    unsigned now = 0;
  };
  Access AccessTo(donky_id region, donky_id domain) const;
  bool Exists(donky_id region) const { return regions_.contains(region); }

  // The regions to which access may have changed since the last call, each with
  // the one domain whose access that is, or else kAnyone.
  static constexpr donky_id kAnyone = 0;
  using Changes = std::map<donky_id, donky_id>;
  Changes TakeChanged() { return std::exchange(changed_, {}); }

  bool Allow(donky_id actor, donky_id callee, uint32_t entry, donky_id caller,
             Reservation reservation, donky_error* error);
  bool Forbid(donky_id actor, donky_id callee, uint32_t entry, donky_id caller,
              donky_error* error);
  bool CheckCall(donky_id caller, donky_id callee, uint32_t entry,
                 donky_error* error) const;

 private:
  static constexpr unsigned kReadWrite = DONKY_READ | DONKY_WRITE;

  struct Domain {
    // 0 once it has been released.
    donky_id parent;
    donky_id creator;
    // The child of the host whose limits it counts against.
    donky_id payer;
    Reservation reservation;
    std::set<donky_id> created;
    std::set<donky_id> keys;
    // Whether it has ever paid for a key, or frozen a region. Most never do,
    // and their removal then searches nothing.
    bool has_paid = false;
    bool has_frozen = false;
  };
  struct Key {
    donky_id payer;
    Reservation reservation;
    std::map<donky_id, unsigned> holders;
    std::set<donky_id> regions;
  };
  struct Region {
    donky_id key;
    Reservation reservation;
    unsigned protection = kReadWrite;
    donky_id freezer = 0;
    unsigned frozen = kReadWrite;
  };

  bool Controls(donky_id actor, donky_id domain) const;
  bool CheckAlive(donky_id domain, donky_error* error) const;
  Region* Change(donky_id actor, donky_id region, donky_error* error);
  void Set(donky_id key, donky_id domain, unsigned rights);
  void Drop(donky_id key);

  donky_id last_id_ = DONKY_HOST;
  std::map<donky_id, Domain> domains_;
  std::map<donky_id, Key> keys_;
  std::map<donky_id, Region> regions_;
  // By callee, caller and entry.
  std::map<std::tuple<donky_id, donky_id, uint32_t>, Reservation> callers_;
  Changes changed_;
};

}  // namespace donky

#endif  // DONKY_MONITOR_RIGHTS_H_
