#include "donky-core/monitor/image.h"

#include <elf.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include <algorithm>
#include <cerrno>
#include <cstring>
#include <string>

namespace donky {
namespace {

template <typename T>
bool ReadAt(int fd, uint64_t offset, T* to) {
  return pread(fd, to, sizeof *to, static_cast<off_t>(offset)) == sizeof *to;
}

int ProtOf(uint32_t flags) {
  return PROT_READ | ((flags & PF_W) != 0 ? PROT_WRITE : 0) |
         ((flags & PF_X) != 0 ? PROT_EXEC : 0);
}

// These return what is wrong, or null.

const char* AddSegment(const Elf64_Phdr& header, uint64_t file_size,
                       Image* image) {
  if (image->segments.size() == kMaxSegments) return "has too many segments";
  if (header.p_vaddr > kMaxImageSize ||
      header.p_memsz > kMaxImageSize - header.p_vaddr) {
    return kMaxImageSize == 512 * kMiB ? "is larger than 512 MiB"
                                       : "is larger than 256 MiB";
  }
  if (header.p_offset > file_size ||
      header.p_filesz > file_size - header.p_offset) {
    return "is truncated";
  }
  const Range pages{PageDown(header.p_vaddr),
                    PageUp(header.p_vaddr + header.p_memsz)};
  if (header.p_memsz == 0 || header.p_filesz > header.p_memsz ||
      header.p_vaddr % kPageSize != header.p_offset % kPageSize ||
      (!image->segments.empty() &&
       pages.begin < image->segments.back().pages.end)) {
    return "has a misplaced segment";
  }
  image->segments.push_back(
      {pages, PageUp(header.p_vaddr + header.p_filesz) - pages.begin,
       PageDown(header.p_offset), ProtOf(header.p_flags)});
  return nullptr;
}

const char* Parse(uint64_t file_size, Image* image) {
  Elf64_Ehdr elf{};
  if (!ReadAt(image->file.get(), 0, &elf) ||
      memcmp(elf.e_ident, ELFMAG, SELFMAG) != 0) {
    return "is not an ELF file";
  }
  if (elf.e_ident[EI_CLASS] != ELFCLASS64 || elf.e_machine != kElfMachine ||
      elf.e_phentsize != sizeof(Elf64_Phdr)) {
    return "is for another processor";
  }
  if (elf.e_type != ET_DYN) return "is not position-independent";
  for (size_t i = 0; i < elf.e_phnum; ++i) {
    Elf64_Phdr header{};
    if (!ReadAt(image->file.get(), elf.e_phoff + i * sizeof header, &header)) {
      return "is truncated";
    }
    if (header.p_type == PT_INTERP) return "is dynamically linked";
    if (header.p_type != PT_LOAD) continue;
    if (const char* problem = AddSegment(header, file_size, image)) {
      return problem;
    }
  }
  image->entry = elf.e_entry;
  const bool enters_code =
      std::ranges::any_of(image->segments, [&](const Segment& segment) {
        return (segment.prot & PROT_EXEC) != 0 &&
               segment.pages.begin <= elf.e_entry &&
               elf.e_entry < segment.pages.end - DONKY_TRAP_OFFSET;
      });
  return enters_code ? nullptr : "has no entry point";
}

}  // namespace

const Segment* Image::LargeCode() const {
  const auto found = std::ranges::find_if(segments, [](const Segment& segment) {
    return segment.prot == (PROT_READ | PROT_EXEC) &&
           segment.file_size >= 4 * kHugePage;
  });
  return found != segments.end() ? &*found : nullptr;
}

void Image::CountUse() const {
  // The first host to ask, on each machine, waits for the whole file to be
  // read.
  constexpr uint64_t kEnough = 8;
  if (++uses != kEnough || LargeCode() == nullptr) return;
  const Segment& last = segments.back();
  AskForHugePages(file.get(), 0, last.file_offset + last.file_size,
                  PROT_READ | PROT_EXEC);
}

void AskForHugePages(int fd, uint64_t offset, size_t size, int prot) {
  constexpr int kCollapse = 25;  // MADV_COLLAPSE, from Linux 6.1.
  // The view must be as aligned in memory as it is in the file.
  const size_t reserved = size + kHugePage;
  char* area = static_cast<char*>(
      mmap(nullptr, reserved, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
  if (area == MAP_FAILED) return;
  char* view = area + (offset - reinterpret_cast<uintptr_t>(area)) % kHugePage;
  if (mmap(view, size, prot, MAP_PRIVATE | MAP_FIXED, fd,
           static_cast<off_t>(offset)) == view) {
    madvise(view, size, kCollapse);
  }
  munmap(area, reserved);
}

bool OpenImage(const char* path, Image* image, donky_error* error) {
  image->file = UniqueFd(open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK));
  struct stat status{};
  if (!image->file || fstat(image->file.get(), &status) != 0) {
    const int number = errno;
    return FailErrno(error, number,
                     (std::string("open the image ") + path).c_str());
  }
  image->identity = {status.st_dev, status.st_ino,
                     static_cast<uint64_t>(status.st_ctim.tv_sec),
                     static_cast<uint64_t>(status.st_ctim.tv_nsec)};
  const char* problem = Parse(static_cast<uint64_t>(status.st_size), image);
  return problem == nullptr ||
         Fail(error, DONKY_UNSUPPORTED, "the image %s %s", path, problem);
}

}  // namespace donky
