// How many spaces the machine's memory has room for.
#ifndef DONKY_BACKENDS_SPACES_MEMORY_ROOM_H_
#define DONKY_BACKENDS_SPACES_MEMORY_ROOM_H_

#include "donky-core/monitor/room.h"

namespace donky::spaces {

// It allows for idle tenants and their page tables. What they allocate after
// that is for their own limits to bound.
const Room& MemoryRoom();

}  // namespace donky::spaces

#endif  // DONKY_BACKENDS_SPACES_MEMORY_ROOM_H_
