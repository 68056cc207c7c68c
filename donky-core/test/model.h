// The rules of donky/api.h, written from that header and sharing no code with
// the monitor. A method returns the code that the call should, and makes the
// change if that is DONKY_OK. The monitor chooses the IDs.
#ifndef DONKY_TEST_MODEL_H_
#define DONKY_TEST_MODEL_H_

#include <map>
#include <set>
#include <tuple>

#include "donky/api.h"

namespace donky::test {

class Model {
 public:
  bool Controls(donky_id actor, donky_id domain) const;
  bool Owns(donky_id actor, donky_id key) const;
  bool OwnsRegion(donky_id actor, donky_id region) const;
  bool MayCall(donky_id caller, donky_id callee, uint32_t entry) const;
  unsigned RightsOf(donky_id domain, donky_id key) const;
  // Which of DONKY_READ and DONKY_WRITE would work.
  unsigned AccessOf(donky_id domain, donky_id region) const;

  void AddDomain(donky_id creator, donky_id domain);
  donky_code FreeDomain(donky_id actor, donky_id domain);
  donky_code Release(donky_id actor, donky_id domain);

  void AddKey(donky_id actor, donky_id key);
  donky_code Assign(donky_id actor, donky_id key, donky_id domain,
                    unsigned rights);
  donky_code FreeKey(donky_id actor, donky_id key);

  // For an owner of `key`.
  void AddRegion(donky_id key, donky_id region) { regions[region] = {key}; }
  donky_code FreeRegion(donky_id actor, donky_id region);
  donky_code Protect(donky_id actor, donky_id region, unsigned rights);
  // `left` is what others can still do.
  donky_code Freeze(donky_id actor, donky_id region, unsigned left);
  donky_code Thaw(donky_id actor, donky_id region);
  donky_code Attach(donky_id actor, donky_id region) const;

  donky_code Allow(donky_id actor, donky_id callee, uint32_t entry,
                   donky_id caller, bool allowed);

  struct Domain {
    donky_id creator;
    bool released = false;
  };
  struct Region {
    donky_id key;
    unsigned protection = DONKY_READ | DONKY_WRITE;
    donky_id freezer = 0;
    unsigned left = 0;
  };

  std::map<donky_id, Domain> domains{{DONKY_HOST, {0, true}}};
  std::map<donky_id, std::map<donky_id, unsigned>> keys;
  std::map<donky_id, Region> regions;

 private:
  // Drops whatever has lost its reason to exist.
  void Sweep();

  // Of each key.
  std::map<donky_id, donky_id> payers_;
  // Callee, entry and caller.
  std::set<std::tuple<donky_id, uint32_t, donky_id>> allowed_;
};

}  // namespace donky::test

#endif  // DONKY_TEST_MODEL_H_
