// Lets the shared libraries load on glibc 2.34, wherever they are built.
//
// The static libgcc, and the headers of a newer glibc, refer to functions that
// 2.34 does not have. Hidden definitions, here and in old-glibc-c23.S, take
// their place. build/lib/glibc.mjs fails the build if any other such function
// is used.
#include <dlfcn.h>
#include <link.h>

#include <cstdint>
#include <span>

#if __GLIBC_PREREQ(2, 35)
namespace {

struct Search {
  uintptr_t address;
  void* eh_frame;
};

int SearchObject(dl_phdr_info* object, size_t /*size*/, void* data) {
  auto* search = static_cast<Search*>(data);
  bool found = false;
  search->eh_frame = nullptr;
  for (const auto& header : std::span(object->dlpi_phdr, object->dlpi_phnum)) {
    const uintptr_t begin = object->dlpi_addr + header.p_vaddr;
    if (header.p_type == PT_LOAD) {
      found = found || search->address - begin < header.p_memsz;
    } else if (header.p_type == PT_GNU_EH_FRAME) {
      // NOLINTNEXTLINE(performance-no-int-to-ptr): the loader gives a number.
      search->eh_frame = reinterpret_cast<void*>(begin);
    }
  }
  return found ? 1 : 0;
}

}  // namespace

// The linker's --wrap sends libgcc's unwinder here. That reads only one field.
// NOLINTNEXTLINE(*-reserved-identifier): the linker's name for it.
extern "C" int __wrap__dl_find_object(void* address, dl_find_object* result) {
  Search search{.address = reinterpret_cast<uintptr_t>(address)};
  if (dl_iterate_phdr(SearchObject, &search) == 0) return -1;
  *result = {.dlfo_eh_frame = search.eh_frame};
  return 0;
}
#endif
