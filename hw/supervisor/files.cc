#include "hw/supervisor/supervisor.h"

namespace {

// hw/build/system.mjs writes the archive: a page of these, and then the files.
constexpr uint64_t kArchive = RAM_BASE + (2 << 20);
struct Entry {
  char name[48];
  uint64_t offset;
  uint64_t size;
};

constexpr uint64_t kFirstDescriptor = 3;
constexpr uint64_t kMaxFileSize = 512 * 512 * kPageSize;

struct Descriptor {
  File* file;
  uint64_t offset;
};

// The archive's come first, in its order.
File files[2048];
Descriptor descriptors[1024];

bool IsSame(const char* a, const char* b) {
  for (; *a == *b; ++a, ++b) {
    if (*a == 0) return true;
  }
  return false;
}

uint64_t& Child(uint64_t* table, uint64_t index) {
  if (*table == 0) *table = NewFrame();
  return At<uint64_t[512]>(*table)[index % 512];
}

}  // namespace

uint64_t File::FrameAt(uint64_t offset) {
  if (bytes != 0) return bytes + (offset & -kPageSize);
  if (offset >= kMaxFileSize) Panic("a file is too large");
  const uint64_t page = offset / kPageSize;
  uint64_t& frame = Child(&Child(&table, page / 512), page);
  if (frame == 0) frame = NewFrame();
  return frame;
}

// The frames stay, because the process may have them mapped elsewhere.
void File::Punch(uint64_t offset, uint64_t end) {
  for (uint64_t page = offset / kPageSize; page < end / kPageSize; ++page) {
    if (const uint64_t frame = Child(&Child(&table, page / 512), page)) {
      for (uint64_t& word : At<uint64_t[512]>(frame)) word = 0;
    }
  }
}

void File::Release() {
  if (--references != 0 || table == 0) return;
  const uint64_t pages = PageUp(size) / kPageSize;
  for (uint64_t first = 0; first < pages; first += 512) {
    uint64_t inner = Child(&table, first / 512);
    if (inner == 0) continue;
    for (uint64_t page = first; page < Least(pages, first + 512); ++page) {
      if (const uint64_t frame = Child(&inner, page)) FreeFrame(frame);
    }
    FreeFrame(inner);
  }
  FreeFrame(table);
}

uint64_t StartFiles() {
  uint64_t end = kArchive;
  File* file = files;
  for (const Entry* entry = &At<Entry>(kArchive); entry->name[0] != 0;
       ++entry) {
    *file++ = {entry->size, kArchive + entry->offset, 0, 1};
    end = kArchive + entry->offset + PageUp(entry->size);
  }
  return end;
}

File* FindFile(const char* path) {
  while (*path == '/') ++path;
  if (IsSame(path, "proc/self/maps")) {
    File* list = NewFile();
    ListMappings(list);
    return list;
  }
  for (uint64_t i = 0; files[i].bytes != 0; ++i) {
    if (IsSame(path, At<Entry[64]>(kArchive)[i].name)) return &files[i];
  }
  return nullptr;
}

File* NewFile() {
  for (File& file : files) {
    if (file.references == 0) return &(file = {});
  }
  Panic("there are too many files");
}

File* FileOf(uint64_t fd) {
  const uint64_t index = fd - kFirstDescriptor;
  return index < 1024 ? descriptors[index].file : nullptr;
}

long Open(File* file) {
  if (file == nullptr) return -ENOENT;
  for (Descriptor& descriptor : descriptors) {
    if (descriptor.file != nullptr) continue;
    descriptor = {file, 0};
    file->references++;
    return &descriptor - descriptors + long{kFirstDescriptor};
  }
  return -EMFILE;
}

long Close(uint64_t fd) {
  File* file = FileOf(fd);
  if (file == nullptr) return -EBADF;
  descriptors[fd - kFirstDescriptor] = {};
  file->Release();
  return 0;
}

long Transfer(uint64_t fd, uint64_t address, uint64_t size, bool writes,
              const uint64_t* offset) {
  if (writes && fd < kFirstDescriptor) {
    for (uint64_t i = 0; i < size; ++i) {
      char c = 0;
      if (CopyIn(&c, address + i) != 0) return -EFAULT;
      console::Put(c);
    }
    return static_cast<long>(size);
  }
  File* file = FileOf(fd);
  if (file == nullptr || (writes && file->bytes != 0)) return -EBADF;
  uint64_t& own = descriptors[fd - kFirstDescriptor].offset;
  const uint64_t start = offset != nullptr ? *offset : own;
  if (!writes) size = Least(size, file->size - Least(start, file->size));
  if (writes && start + size > file->size) file->size = start + size;
  for (uint64_t done = 0, step = 0; done < size; done += step) {
    const uint64_t at = start + done;
    step = Least(size - done, kPageSize - at % kPageSize);
    char* bytes = &At<char>(file->FrameAt(at) + at % kPageSize);
    if (!Copy(address + done, bytes, step, !writes)) return -EFAULT;
  }
  if (offset == nullptr) own += size;
  return static_cast<long>(size);
}

void Append(File* file, char c) {
  At<char>(file->FrameAt(file->size) + file->size % kPageSize) = c;
  file->size++;
}
