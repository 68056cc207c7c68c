// The process's addresses: a sorted list of mappings, and Sv39's tables.
#include <linux/mman.h>

#include "hw/supervisor/supervisor.h"

namespace {

constexpr uint64_t kUserEnd = uint64_t{1} << 38;
// A bit of a page-table entry that is for software: the frame is not a file's.
constexpr uint64_t kPrivate = Bit(8);

struct Mapping {
  uint64_t begin, end;
  Mapping* previous;
  Mapping* next;
  File* file;
  // Of the file, less `begin`.
  uint64_t offset;
  uint16_t key;
  uint8_t prot;
  bool shared;
  // Whether it may have entries in the tables.
  bool touched;
};

alignas(kPageSize) uint64_t root[512];
Mapping pool[8192];
uint64_t pool_used;
Mapping* spare;
// The ends of the list.
Mapping lowest, highest;
// Searches start where the last of their kind ended: below RAM, or above it.
Mapping* cursors[2];

// The first that ends above `address`.
Mapping* Find(uint64_t address) {
  Mapping*& at = cursors[address >= RAM_BASE];
  while (at->end <= address) at = at->next;
  while (at->previous->end > address) at = at->previous;
  return at;
}

void Insert(const Mapping& mapping, Mapping* next) {
  Mapping* added = spare;
  if (added != nullptr) {
    spare = added->next;
  } else {
    if (pool_used == sizeof pool / sizeof *pool) Panic("too many mappings");
    added = &pool[pool_used++];
  }
  *added = mapping;
  added->previous = next->previous;
  added->next = next;
  next->previous = added->previous->next = added;
  if (added->file != nullptr) added->file->references++;
}

// Returns the first that begins at or above `address`.
Mapping* Split(uint64_t address) {
  Mapping* mapping = Find(address);
  if (mapping->begin < address) {
    Mapping below = *mapping;
    below.end = mapping->begin = address;
    Insert(below, mapping);
  }
  return mapping;
}

bool IsForUser(uint64_t address, uint64_t size) {
  const uint64_t end = address + size;
  return address % kPageSize == 0 && kUserBegin <= address && address < end &&
         end < kUserEnd && (end <= kStackEnd || address >= 0xc000'0000);
}

// Calls `action` for each mapping in the range, once they are cut to fit it.
template <typename Action>
long ForEach(uint64_t address, uint64_t size, Action action) {
  size = PageUp(size);
  if (!IsForUser(address, size)) return -EINVAL;
  const Mapping* past = Split(address + size);
  for (Mapping *each = Split(address), *next = nullptr; each != past;
       each = next) {
    next = each->next;
    action(each);
  }
  FlushTlb();
  return 0;
}

uint64_t FrameOf(uint64_t entry) { return entry << 10 >> 20 << 12; }

uint64_t& EntryIn(uint64_t table_entry, uint64_t address, int shift) {
  return At<uint64_t[512]>(FrameOf(table_entry))[address >> shift & 511];
}

uint64_t& EntryOf(uint64_t address) {
  uint64_t& top = root[address >> 30];
  if (top == 0) top = Pte(NewFrame(), kValid);
  uint64_t& middle = EntryIn(top, address, 21);
  if (middle == 0) middle = Pte(NewFrame(), kValid);
  return EntryIn(middle, address, 12);
}

template <typename Action>
void ForEachEntry(const Mapping& mapping, Action action) {
  if (!mapping.touched) return;
  for (uint64_t at = mapping.begin; at < mapping.end;) {
    const uint64_t top = root[at >> 30];
    const uint64_t middle = top != 0 ? EntryIn(top, at, 21) : 0;
    const uint64_t stop = Least(mapping.end, (at | (Bit(21) - 1)) + 1);
    for (; middle != 0 && at < stop; at += kPageSize) {
      if (uint64_t& entry = EntryIn(middle, at, 12); entry != 0) action(entry);
    }
    at = stop;
  }
}

// An inaccessible page keeps its frame in an entry that is not valid.
uint64_t EntryFor(const Mapping& mapping, uint64_t frame, bool is_private) {
  uint64_t flags = is_private ? kPrivate : 0;
  if (mapping.prot != 0) flags |= kLeaf | kUser | kRead;
  if ((mapping.prot & PROT_EXEC) != 0) flags |= kExecute;
  if ((mapping.prot & PROT_WRITE) != 0 && (is_private || mapping.shared)) {
    flags |= kWrite;
  }
  return Pte(frame, flags, mapping.key);
}

void Discard(Mapping* mapping) {
  ForEachEntry(*mapping, [](uint64_t& entry) {
    if ((entry & kPrivate) != 0) FreeFrame(FrameOf(entry));
    entry = 0;
  });
  mapping->touched = false;
}

void Remove(Mapping* mapping) {
  Discard(mapping);
  if (mapping->file != nullptr) mapping->file->Release();
  mapping->previous->next = mapping->next;
  mapping->next->previous = mapping->previous;
  for (Mapping*& cursor : cursors) {
    if (cursor == mapping) cursor = mapping->next;
  }
  mapping->next = spare;
  spare = mapping;
}

// The highest room below the stack, or 0.
uint64_t FindRoom(uint64_t size) {
  for (Mapping* above = Find(kStackEnd - 1); above != &lowest;
       above = above->previous) {
    const uint64_t end = Least(above->begin, kStackEnd);
    if (end - above->previous->end >= size) return end - size;
  }
  return 0;
}

void SyncInstructions() { asm volatile("fence.i" ::: "memory"); }

}  // namespace

void StartPaging() {
  lowest = {.end = kUserBegin, .next = &highest};
  highest = {.begin = kUserEnd, .end = UINT64_MAX, .previous = &lowest};
  cursors[0] = cursors[1] = &highest;
  root[0] = Pte(0, kLeaf | kRead | kWrite);
  root[RAM_BASE >> 30] = Pte(RAM_BASE, kLeaf | kRead | kWrite | kExecute);
  WRITE_CSR(satp, kSv39 | AddressOf(root) / kPageSize);
  FlushTlb();
}

long Map(uint64_t address, uint64_t size, uint64_t prot, uint64_t flags,
         File* file, uint64_t offset) {
  size = PageUp(size);
  if ((flags & (MAP_FIXED | MAP_FIXED_NOREPLACE)) == 0)
    address = FindRoom(size);
  if (!IsForUser(address, size)) return -ENOMEM;
  const bool shared = (flags & MAP_TYPE) == MAP_SHARED;
  if (shared && (file == nullptr || file->bytes != 0)) return -EINVAL;
  if (Find(address)->begin < address + size) {
    if ((flags & MAP_FIXED) == 0) return -EEXIST;
    Unmap(address, size);
  }
  Insert({.begin = address,
          .end = address + size,
          .file = file,
          .offset = offset - address,
          .key = kProcessKey,
          .prot = static_cast<uint8_t>(prot),
          .shared = shared},
         Find(address));
  return static_cast<long>(address);
}

long Unmap(uint64_t address, uint64_t size) {
  return ForEach(address, size, Remove);
}

long Protect(uint64_t address, uint64_t size, uint64_t prot, int key) {
  if ((prot & PROT_EXEC) != 0) SyncInstructions();
  return ForEach(address, size, [&](Mapping* mapping) {
    mapping->prot = static_cast<uint8_t>(prot);
    if (key >= 0) mapping->key = static_cast<uint16_t>(key);
    ForEachEntry(*mapping, [&](uint64_t& entry) {
      entry = EntryFor(*mapping, FrameOf(entry), (entry & kPrivate) != 0);
    });
  });
}

long Advise(uint64_t address, uint64_t size, uint64_t advice) {
  if (advice == MADV_DONTNEED) return ForEach(address, size, Discard);
  if (advice != MADV_REMOVE) return 0;
  return ForEach(address, size, [](Mapping* mapping) {
    if (!mapping->shared) Panic("MADV_REMOVE is for shared mappings");
    mapping->file->Punch(mapping->offset + mapping->begin,
                         mapping->offset + mapping->end);
  });
}

// The first fields of Linux's /proc/self/maps.
void ListMappings(File* to) {
  const auto add = [to](uint64_t number, char after) {
    for (int shift = 36; shift >= 0; shift -= 4) {
      Append(to, "0123456789abcdef"[number >> shift & 15]);
    }
    Append(to, after);
  };
  for (const Mapping* each = lowest.next; each != &highest; each = each->next) {
    add(each->begin, '-');
    add(each->end, ' ');
    Append(to, each->prot != 0 ? 'r' : '-');
    Append(to, '\n');
  }
}

uint64_t Resolve(uint64_t address, uint64_t access) {
  if (!IsForUser(address & -kPageSize, kPageSize)) return 0;
  Mapping* mapping = Find(address);
  const uint64_t allowed = mapping->prot != 0 ? mapping->prot | PROT_READ : 0;
  if (address < mapping->begin || (allowed & access) == 0) return 0;
  uint64_t& entry = EntryOf(address);
  if (entry == 0 || (access == PROT_WRITE && (entry & kWrite) == 0)) {
    File* file = mapping->file;
    const uint64_t offset = mapping->offset + address;
    if (file != nullptr && offset >= PageUp(file->size)) return 0;
    const bool copies =
        file == nullptr || (!mapping->shared && access == PROT_WRITE);
    const uint64_t frame = copies ? NewFrame() : file->FrameAt(offset);
    if (copies && file != nullptr) {
      __builtin_memcpy(&At<char>(frame), &At<char>(file->FrameAt(offset)),
                       kPageSize);
    }
    entry = EntryFor(*mapping, frame, copies);
    mapping->touched = true;
    asm volatile("sfence.vma %0" ::"r"(address) : "memory");
    if ((entry & kExecute) != 0 && (copies || file->bytes == 0))
      SyncInstructions();
  }
  return FrameOf(entry) + address % kPageSize;
}

bool Copy(uint64_t address, void* own, uint64_t size, bool outwards) {
  for (uint64_t done = 0, step = 0; done < size; done += step) {
    const uint64_t at =
        Resolve(address + done, outwards ? PROT_WRITE : PROT_READ);
    if (at == 0) return false;
    step = Least(size - done, kPageSize - at % kPageSize);
    char* theirs = &At<char>(at);
    char* ours = static_cast<char*>(own) + done;
    __builtin_memcpy(outwards ? theirs : ours, outwards ? ours : theirs, step);
  }
  return true;
}
