#include "donky-core/monitor/memory-file.h"

#include <sys/mman.h>

#include <cerrno>

namespace donky {

UniqueFd CreateMemoryFile(const char* name, size_t size, donky_error* error) {
  UniqueFd file(memfd_create(name, MFD_CLOEXEC));
  if (file && ftruncate(file.get(), static_cast<off_t>(size)) == 0) return file;
  FailErrno(error, errno, "create shared memory");
  return {};
}

void* MapMemoryFile(int fd, size_t size, int prot, donky_error* error) {
  void* view = mmap(nullptr, size, prot, MAP_SHARED, fd, 0);
  if (view == MAP_FAILED) {
    FailErrno(error, errno, "map shared memory");
    return nullptr;
  }
  madvise(view, size, MADV_DONTFORK);
  return view;
}

int ProtOfRights(unsigned rights) {
  return ((rights & DONKY_READ) != 0 ? PROT_READ : 0) |
         ((rights & DONKY_WRITE) != 0 ? PROT_WRITE : 0);
}

}  // namespace donky
