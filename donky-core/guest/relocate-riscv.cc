// On RISC-V, glibc before 2.39 cannot start a static PIE. This relocates the
// image for it, and tells it where the image lies.
#include <link.h>

#include "donky-core/guest/runtime.h"

extern "C" const Elf64_Dyn kDynamic[] asm("_DYNAMIC")
    __attribute__((visibility("hidden")));
// glibc's list of loaded objects, which starts with the program.
extern "C" link_map* first_namespace[] asm("_dl_ns")
    __attribute__((visibility("hidden")));

namespace donky::guest {

void Relocate(const void* elf_header) {
  const auto base = reinterpret_cast<uint64_t>(elf_header);
  const auto at = [base](uint64_t offset) {
    return static_cast<long>(base + offset);
  };
  const Elf64_Rela* relocations = nullptr;
  size_t count = 0;
  for (const Elf64_Dyn* entry = kDynamic; entry->d_tag != DT_NULL; ++entry) {
    const uint64_t value = entry->d_un.d_val;
    if (entry->d_tag == DT_RELA) relocations = Pointer<Elf64_Rela>(at(value));
    if (entry->d_tag == DT_RELASZ) count = value / sizeof(Elf64_Rela);
  }
  for (size_t i = 0; relocations != nullptr && i < count; ++i) {
    const auto& [offset, type, addend] = relocations[i];
    if (type != R_RISCV_RELATIVE) __builtin_trap();
    *Pointer<long>(at(offset)) = at(static_cast<uint64_t>(addend));
  }
  // That pointer is one of those that have just been relocated.
  asm volatile("" ::: "memory");
  first_namespace[0]->l_addr = base;
}

}  // namespace donky::guest
