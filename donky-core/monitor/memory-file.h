// Memory that more than one side maps: bridges, regions and checkpoints.
#ifndef DONKY_MONITOR_MEMORY_FILE_H_
#define DONKY_MONITOR_MEMORY_FILE_H_

#include "donky-core/monitor/base.h"

namespace donky {

UniqueFd CreateMemoryFile(const char* name, size_t size, donky_error* error);

// The host's view, which its child processes do not inherit. Null on failure.
void* MapMemoryFile(int fd, size_t size, int prot, donky_error* error);

// From DONKY_READ and DONKY_WRITE.
int ProtOfRights(unsigned rights);

}  // namespace donky

#endif  // DONKY_MONITOR_MEMORY_FILE_H_
