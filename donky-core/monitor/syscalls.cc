#include "donky-core/monitor/syscalls.h"

#include <sys/mman.h>
#include <sys/syscall.h>

#include <algorithm>
#include <cerrno>
#include <ctime>
#include <optional>

namespace donky {
namespace {

using Verdict = AddressSpace::Verdict;

// A length that wraps gives a range that AddressSpace denies.
Range PagesAt(uint64_t address, uint64_t length) {
  return {address, address + PageUp(length)};
}

// Any access implies reading. Linux would spend a key on execute-only pages.
std::optional<int> ProtOf(uint64_t requested) {
  if (requested > (PROT_READ | PROT_WRITE | PROT_EXEC)) return std::nullopt;
  return requested == 0 ? PROT_NONE : static_cast<int>(requested) | PROT_READ;
}

}  // namespace

bool Syscalls::Serve(uint32_t number, donky_words* words) {
  const size_t charged_before = space_->charged();
  donky_words reply{};
  const int64_t result = Dispatch(number, *words, &reply);
  if (space_->charged() > charged_before) ForgetGrowth();
  stats_->syscalls++;
  if (result == -EPERM) stats_->denied_syscalls++;
  stats_->memory = space_->charged();
  stats_->peak_memory = std::max(stats_->peak_memory, stats_->memory);
  reply.word[0] = static_cast<uint64_t>(result);
  reply.word[5] = stats_->memory;
  *words = reply;
  return !backend_failed_;
}

int64_t Syscalls::Dispatch(uint32_t number, const donky_words& in,
                           donky_words* out) {
  const Range range = PagesAt(in.word[0], in.word[1]);
  switch (number) {
    case SYS_mmap:
      return Mmap(in);
    case SYS_munmap:
      return Apply(space_->Unmap(range), range, PROT_NONE, true);
    case SYS_mprotect: {
      const std::optional<int> prot = ProtOf(in.word[2]);
      if (!prot) return -EPERM;
      return Apply(space_->Protect(range, *prot), range, *prot, false);
    }
    case SYS_madvise:
      if (in.word[2] != MADV_DONTNEED) return -EPERM;
      return Apply(space_->Discard(range), range, PROT_NONE, true);
    case DONKY_SYSCALL_SET_THREAD_POINTER:
      if (!space_->At(in.word[0]).mapped) return -EPERM;
      backend_failed_ |= !backend_->SetThreadPointer(in.word[0]);
      return 0;
    case SYS_clock_gettime: {
      timespec real{};
      clock_gettime(CLOCK_REALTIME, &real);
      out->word[1] = static_cast<uint64_t>(Now());
      out->word[2] =
          static_cast<uint64_t>(real.tv_sec * kSecond + real.tv_nsec);
      return 0;
    }
    case SYS_getrandom:
      FillRandom(&out->word[1], 4 * sizeof out->word[1]);
      return 0;
    default:
      return -EPERM;
  }
}

int64_t Syscalls::Mmap(const donky_words& in) {
  const std::optional<int> prot = ProtOf(in.word[2]);
  const uint64_t flags = in.word[3];
  constexpr uint64_t kOptional = MAP_FIXED | MAP_NORESERVE | MAP_STACK;
  if (!prot || (flags & ~kOptional) != (MAP_PRIVATE | MAP_ANONYMOUS)) {
    return -EPERM;
  }
  const std::optional<uintptr_t> address =
      (flags & MAP_FIXED) != 0
          ? in.word[0]
          : space_->FindFree(PageDown(in.word[0]), PageUp(in.word[1]));
  if (!address) return -ENOMEM;
  const Range range = PagesAt(*address, in.word[1]);
  const int64_t result = Apply(space_->Map(range, *prot), range, *prot, true);
  return result != 0 ? result : static_cast<int64_t>(*address);
}

// The arena stays one reservation. Mapping and unmapping only change its
// protection and empty its pages, so nothing of the host's can move into it.
int64_t Syscalls::Apply(AddressSpace::Outcome outcome, Range range, int prot,
                        bool empties) {
  if (outcome.verdict == Verdict::kDenied) return -EPERM;
  if (outcome.verdict != Verdict::kDone) {
    last_growth_ = outcome.verdict;
    return -ENOMEM;
  }
  backend_failed_ |=
      (outcome.protection_changed && !backend_->Protect(range, prot)) ||
      (empties && outcome.held_data && !backend_->Discard(range));
  return 0;
}

}  // namespace donky
