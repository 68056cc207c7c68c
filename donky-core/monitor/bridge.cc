#include "donky-core/monitor/bridge.h"

#include <sys/mman.h>

#include <cstring>

#include "donky-core/common/ticks.h"
#include "donky-core/monitor/memory-file.h"
#include "donky-core/monitor/quota.h"

namespace donky {
namespace {

// The barrier stops the compiler from reading `from` again in place of `to`.
template <typename To, typename From>
void CopyOnce(To* to, const From* from, size_t size) {
  memcpy(to, from, size);
  asm volatile("" : : "r"(to) : "memory");
}

// CLOCK_REALTIME less CLOCK_MONOTONIC, which has just read `now`. It is never
// too small, so a call sees no earlier time than its caller did.
Nanos RealtimeOffset(Nanos now) {
  static thread_local Nanos offset = 0;
  static thread_local Nanos expiry = 0;
  if (now < expiry) return offset;
  offset = TimeOn(CLOCK_REALTIME) - now;
  // If the thread lost the processor meanwhile, it is right for this call only.
  if (Now() - now < 2000) expiry = now + 10 * kMillisecond;
  return offset;
}

}  // namespace

UniqueFd Bridge::Open(donky_error* error) {
  if (!MappingQuota().Take(1, &mapping_, error)) return {};
  UniqueFd file = CreateMemoryFile("donky-bridge", sizeof *view_, error);
  if (!file) return {};
  view_ = static_cast<donky_bridge*>(
      MapMemoryFile(file.get(), sizeof *view_, PROT_READ | PROT_WRITE, error));
  return view_ != nullptr ? std::move(file) : UniqueFd();
}

void Bridge::Close() {
  if (view_ != nullptr) munmap(std::exchange(view_, nullptr), sizeof *view_);
  mapping_ = {};
}

size_t Bridge::ResidentBytes() const {
  if (view_ == nullptr) return 0;
  unsigned char pages[sizeof *view_ / kPageSize];
  if (mincore(view_, sizeof *view_, pages) != 0) return sizeof *view_;
  size_t bytes = 0;
  for (const unsigned char page : pages) bytes += (page & 1U) * kPageSize;
  return bytes;
}

// Each page is cleared or removed, whatever mincore() says of it.
bool Bridge::Wipe() {
  constexpr size_t kPages = sizeof *view_ / kPageSize;
  constexpr size_t kMostKept = 16;
  static_assert(sizeof *view_ % kPageSize == 0);
  unsigned char resident[kPages] = {};
  mincore(view_, sizeof *view_, resident);
  char* bytes = reinterpret_cast<char*>(view_);
  // The pages from `next` on are yet to be wiped.
  size_t next = 0;
  const auto remove_up_to = [&](size_t page) {
    return page == next || madvise(bytes + next * kPageSize,
                                   (page - next) * kPageSize, MADV_REMOVE) == 0;
  };
  for (size_t page = 0, kept = 0; page < kPages && kept < kMostKept; ++page) {
    if ((resident[page] & 1) == 0) continue;
    if (!remove_up_to(page)) return false;
    memset(bytes + page * kPageSize, 0, kPageSize);
    next = page + 1;
    ++kept;
  }
  return remove_up_to(kPages);
}

void Bridge::FreeAllButShared() {
  if (view_ == nullptr) return;
  static_assert(offsetof(donky_bridge, shared) % kPageSize == 0);
  madvise(view_, offsetof(donky_bridge, shared), MADV_REMOVE);
}

void Bridge::SetClock(Nanos now) {
  const Nanos realtime = now + RealtimeOffset(now);
  view_->clock = {ReadTicks(), static_cast<uint64_t>(now),
                  static_cast<uint64_t>(realtime)};
}

bool Bridge::Write(const void* from, size_t size) {
  if (size > sizeof view_->data) return false;
  if (size != 0) memcpy(view_->data, from, size);
  return true;
}

bool Bridge::Read(void* to, size_t size) const {
  if (size > sizeof view_->data) return false;
  if (size != 0) CopyOnce(to, view_->data, size);
  return true;
}

std::string Bridge::ReadPath(size_t index) const {
  char copy[DONKY_PATH_SIZE];
  CopyOnce(copy, view_->io.paths[index], sizeof copy);
  return {copy, strnlen(copy, sizeof copy)};
}

std::string Bridge::ReadIo(size_t size) const {
  std::string copy(size, '\0');
  CopyOnce(copy.data(), view_->io.buffer, size);
  return copy;
}

void Bridge::WriteIo(std::string_view bytes) {
  bytes.copy(view_->io.buffer, sizeof view_->io.buffer);
}

Bridge::Saved Bridge::Save() const {
  Saved saved{view_->message};
  if (view_->io_in_use != 0) saved.io = std::make_unique<donky_io>(view_->io);
  return saved;
}

void Bridge::Restore(const Saved& saved) {
  view_->message = saved.message;
  if (saved.io != nullptr) view_->io = *saved.io;
}

std::string Bridge::LastWords() const {
  char copy[sizeof view_->last_words];
  CopyOnce(copy, view_->last_words, sizeof copy);
  std::string line;
  for (const char c : copy) {
    if (c > ' ' && c <= '~') {
      line += c;
    } else if (!line.empty() && line.back() != ' ') {
      line += ' ';
    }
  }
  if (line.ends_with(' ')) line.pop_back();
  return line;
}

}  // namespace donky
