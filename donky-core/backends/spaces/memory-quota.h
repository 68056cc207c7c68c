// How many spaces the machine's memory has room for.
#ifndef DONKY_BACKENDS_SPACES_MEMORY_QUOTA_H_
#define DONKY_BACKENDS_SPACES_MEMORY_QUOTA_H_

#include "donky-core/monitor/quota.h"

namespace donky::spaces {

// It allows for idle tenants and their page tables. What they allocate after
// that is for their own limits to bound.
const Quota& MemoryQuota();

}  // namespace donky::spaces

#endif  // DONKY_BACKENDS_SPACES_MEMORY_QUOTA_H_
