#include "donky-core/backends/in-process/interpose.h"

#include <link.h>
#include <sys/mman.h>
#include <sys/syscall.h>

#include <atomic>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <string_view>

#include "donky-core/monitor/base.h"

namespace donky {
namespace {

class LoadedObject {
 public:
  LoadedObject(const dl_phdr_info& info,
               std::span<const Replacement> replacements)
      : base_(info.dlpi_addr),
        headers_(info.dlpi_phdr, info.dlpi_phnum),
        replacements_(replacements) {
    for (const Elf64_Phdr& header : headers_) {
      if (header.p_type != PT_DYNAMIC) continue;
      for (const auto* entry = At<Elf64_Dyn>(header.p_vaddr);
           entry->d_tag != DT_NULL; ++entry) {
        if (entry->d_tag < DT_NUM) dynamic_[entry->d_tag] = entry->d_un.d_val;
      }
    }
  }

  void PatchImports() const {
    PatchRelocations(DT_JMPREL, DT_PLTRELSZ);
    PatchRelocations(DT_RELA, DT_RELASZ);
  }

  // In libc, the symbols end where their names begin.
  void PatchExports() const {
    const auto* end = At<Elf64_Sym>(dynamic_[DT_STRTAB]);
    for (auto* symbol = At<Elf64_Sym>(dynamic_[DT_SYMTAB]); symbol + 1 <= end;
         ++symbol) {
      if (const uintptr_t function = ReplacementOf(*symbol)) {
        Store(&symbol->st_value, function - base_);
      }
    }
  }

 private:
  // The dynamic linker has added the base to some addresses, and not to others.
  template <typename T>
  T* At(uintptr_t address) const {
    // NOLINTNEXTLINE(performance-no-int-to-ptr): ELF gives numbers.
    return reinterpret_cast<T*>(address < base_ ? base_ + address : address);
  }

  uintptr_t ReplacementOf(const Elf64_Sym& symbol) const {
    const char* name = At<char>(dynamic_[DT_STRTAB]) + symbol.st_name;
    for (const Replacement& replacement : replacements_) {
      if (strcmp(replacement.name, name) == 0) return replacement.function;
    }
    return 0;
  }

  void PatchRelocations(int table, int size) const {
    if (dynamic_[table] == 0) return;
    for (const Elf64_Rela& relocation :
         std::span(At<Elf64_Rela>(dynamic_[table]),
                   dynamic_[size] / sizeof(Elf64_Rela))) {
      const auto type = ELF64_R_TYPE(relocation.r_info);
      if (type != R_X86_64_JUMP_SLOT && type != R_X86_64_GLOB_DAT) continue;
      const Elf64_Sym& symbol =
          At<Elf64_Sym>(dynamic_[DT_SYMTAB])[ELF64_R_SYM(relocation.r_info)];
      if (const uintptr_t function = ReplacementOf(symbol)) {
        Store(At<uint64_t>(relocation.r_offset), function);
      }
    }
  }

  int ProtectionOf(uintptr_t page) const {
    int prot = PROT_READ;
    for (const Elf64_Phdr& header : headers_) {
      const uintptr_t begin = base_ + header.p_vaddr;
      const uintptr_t end = begin + header.p_memsz;
      if (page < PageDown(begin) || page >= end) continue;
      if (header.p_type == PT_GNU_RELRO && page < PageDown(end)) {
        return PROT_READ;
      }
      if (header.p_type != PT_LOAD) continue;
      if ((header.p_flags & PF_W) != 0) prot |= PROT_WRITE;
      if ((header.p_flags & PF_X) != 0) prot |= PROT_EXEC;
    }
    return prot;
  }

  void Store(uint64_t* slot, uint64_t value) const {
    const uintptr_t page = PageDown(reinterpret_cast<uintptr_t>(slot));
    const int prot = ProtectionOf(page);
    if (syscall(SYS_mprotect, page, kPageSize, prot | PROT_WRITE) != 0) {
      perror("donky: could not wrap sigaction");
      abort();
    }
    std::atomic_ref(*slot).store(value);
    syscall(SYS_mprotect, page, kPageSize, prot);
  }

  uintptr_t base_;
  std::span<const Elf64_Phdr> headers_;
  std::span<const Replacement> replacements_;
  uint64_t dynamic_[DT_NUM] = {};
};

}  // namespace

void Interpose(std::span<const Replacement> replacements) {
  dl_iterate_phdr(
      [](dl_phdr_info* info, size_t /*size*/, void* data) {
        const LoadedObject object(*info,
                                  *static_cast<decltype(replacements)*>(data));
        if (std::string_view(info->dlpi_name).ends_with("/libc.so.6")) {
          object.PatchExports();
        }
        object.PatchImports();
        return 0;
      },
      &replacements);
}

}  // namespace donky
