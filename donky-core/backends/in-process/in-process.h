// The backends of x86 whose domains are in the host's own address space.
// `riscv` shares this folder's watchdog, CPU meter, pages and rewinding.
#ifndef DONKY_BACKENDS_IN_PROCESS_IN_PROCESS_H_
#define DONKY_BACKENDS_IN_PROCESS_IN_PROCESS_H_

#include "donky-core/monitor/backend.h"

namespace donky {

// `keys`: each resident domain has its key group's protection key.
bool CheckKeys(const char* helper_directory, donky_error* error);
std::unique_ptr<Backend> LaunchKeys(const Launch& launch, donky_error* error);
// For `riscv` too.
bool RewindKeys(const ArenaImage& image, bool kept);
// For an arena that has the protections of `image`, on these keys. It fails if
// a page that it cannot write differs from the image.
bool RewindOpenArena(const ArenaImage& image, int key, int code_key);

// `pages`: one domain is resident, and the host's own memory is open to it.
// The check, which `keys` needs too, changes nothing that the host can see.
bool CheckPages(const char* helper_directory, donky_error* error);
std::unique_ptr<Backend> LaunchPages(const Launch& launch, donky_error* error);

}  // namespace donky

#endif  // DONKY_BACKENDS_IN_PROCESS_IN_PROCESS_H_
