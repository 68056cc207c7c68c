// A base image is a snapshot of a domain that has only started. Later domains
// of that kind are its clones, which saves each the start's time and its
// memory.
#ifndef DONKY_MONITOR_BASE_IMAGES_H_
#define DONKY_MONITOR_BASE_IMAGES_H_

#include "donky-core/monitor/domain.h"

namespace donky {

// Makes one if there is none, or if it is due to be renewed.
std::shared_ptr<const Snapshot> BaseImageFor(const DomainConfig& config,
                                             donky_error* error);

// The same for a kind that reuses arenas. Returns an empty one if the domain
// should boot in a new arena, which then also shows any error.
SpareArena SpareArenaFor(const DomainConfig& config);

}  // namespace donky

#endif  // DONKY_MONITOR_BASE_IMAGES_H_
