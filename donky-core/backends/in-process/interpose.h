// Replaces functions of libc for the whole process, as LD_PRELOAD would have.
#ifndef DONKY_BACKENDS_IN_PROCESS_INTERPOSE_H_
#define DONKY_BACKENDS_IN_PROCESS_INTERPOSE_H_

#include <cstdint>
#include <span>

namespace donky {

struct Replacement {
  const char* name;
  uintptr_t function;
};

// Rewrites the GOT slots of every loaded object, and libc's symbol table for
// objects loaded later. No code is changed. Aborts if the kernel refuses.
void Interpose(std::span<const Replacement> replacements);

}  // namespace donky

#endif  // DONKY_BACKENDS_IN_PROCESS_INTERPOSE_H_
