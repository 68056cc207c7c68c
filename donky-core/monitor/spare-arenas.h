// In the host's own process no two domains can have the same addresses, so a
// base image fits only the arena in which it was made. The monitor therefore
// keeps a few arenas, each with an image of its own, and lends them to one
// domain after another. A thread rewinds each arena that comes back.
//
//   wanted --> lent --> dirty --> rewinding --> clean --> lent ...
//
// An image costs about as much as a boot, and only pays if its arena comes
// back. So one is made only for a host that has lately disposed of a
// short-lived domain of that kind. Whatever stays in one state for a few
// seconds is forgotten, and the thread ends with the last.
//
// The thread also starts one domain of each kind ahead of time, the standby,
// which the host's next start only has to adopt.
//
// They hold no descriptor, and only a standby has a share of any quota. A
// standby and a parked backend have keys, which they lose as any domain does.
#ifndef DONKY_MONITOR_SPARE_ARENAS_H_
#define DONKY_MONITOR_SPARE_ARENAS_H_

#include "donky-core/monitor/arena-image.h"
#include "donky-core/monitor/arena.h"

namespace donky {

class Domain;

struct SpareArena {
  std::unique_ptr<Arena> arena;
  std::shared_ptr<const ArenaImage> image;
};

// Lends a rewound arena, or returns an empty one. If `should_make` is not null,
// it may be set, to ask the caller to make an arena and then try again.
SpareArena TakeSpareArena(const DomainKind& kind, bool* should_make);

// Null if there is none. It has no host, and has never been called.
std::shared_ptr<Domain> TakeStandby(const DomainKind& kind);

// For an image whose arena the caller has. It counts as lent.
void AddSpareArena(std::shared_ptr<const ArenaImage> image);

// What a domain of a kind that can reuse arenas leaves when it has ended.
struct ReturnedArena {
  DomainKind kind;
  // It has no image unless it was lent, and no arena if it must not be reused.
  SpareArena spare;
  Nanos lifetime;
  // Whether Backend::Park() or Backend::Keep() returned true.
  bool kept;
  // Whether a domain with the same options could adopt a standby.
  bool wants_standby;
};
void ReturnArena(ReturnedArena returned);

// Frees all that are not lent, for a start that lacks addresses, mappings or
// memory. The caller holds no lock.
void FreeSpareArenas();

}  // namespace donky

#endif  // DONKY_MONITOR_SPARE_ARENAS_H_
