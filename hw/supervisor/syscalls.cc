#include <asm/stat.h>
#include <asm/unistd.h>
#include <linux/futex.h>
#include <linux/mman.h>
#include <linux/stat.h>

#include "donky-core/backends/riscv/kernel.h"
#include "hw/supervisor/supervisor.h"

namespace {

constexpr long kProcessId = 1;
constexpr uint64_t kStackLimit = 3;

struct Pair {
  uint64_t first, second;
};

bool key_taken[kKeys];

long AllocateKey() {
  for (uint64_t key = kProcessKey + 1; key < kKeys; ++key) {
    if (key_taken[key]) continue;
    key_taken[key] = true;
    return static_cast<long>(key);
  }
  return -ENOSPC;
}

long OpenPath(uint64_t address) {
  char path[64];
  for (char& c : path) {
    if (CopyIn(&c, address++) != 0) return -EFAULT;
    if (c == 0) return Open(FindFile(path));
  }
  return -ENOENT;
}

long Status(uint64_t fd, uint64_t address) {
  const File* file = FileOf(fd);
  stat status{};
  // The only path that the process asks about is /proc/self/exe.
  const bool by_path = static_cast<int>(fd) < 0;
  status.st_mode = by_path ? S_IFLNK : file != nullptr ? S_IFREG : S_IFCHR;
  status.st_size = file != nullptr ? static_cast<long>(file->size) : 0;
  return CopyOut(address, status);
}

// The two ends are one file, so a read never waits.
long Pipe(uint64_t address) {
  File* file = NewFile();
  const struct {
    int read, write;
  } ends{static_cast<int>(Open(file)), static_cast<int>(Open(file))};
  return CopyOut(address, ends);
}

// The machine has no source of randomness, so these are the same in every run.
long FillPseudoRandom(uint64_t address, uint64_t size) {
  static uint64_t state = 1;
  for (uint64_t i = 0; i < size; i += 4) {
    state = state * 6364136223846793005 + 1442695040888963407;
    auto word = static_cast<uint32_t>(state >> 32);
    if (!Copy(address + i, &word, Least(4, size - i), true)) return -EFAULT;
  }
  return static_cast<long>(size);
}

// Of at most eight bytes, and one buffer on each side.
long ReadOwnMemory(uint64_t to_vector, uint64_t from_vector) {
  Pair to{};
  Pair from{};
  uint64_t word = 0;
  const bool done = CopyIn(&to, to_vector) == 0 &&
                    CopyIn(&from, from_vector) == 0 &&
                    from.second <= sizeof word &&
                    Copy(from.first, &word, from.second, false) &&
                    Copy(to.first, &word, from.second, true);
  return done ? static_cast<long>(from.second) : -EFAULT;
}

long Futex(uint64_t operation, uint64_t timeout) {
  const auto command = static_cast<int>(operation) & FUTEX_CMD_MASK;
  if (command != FUTEX_WAIT && command != FUTEX_WAIT_BITSET) return 0;
  if (timeout == 0) Panic("the only thread waits for another");
  Sleep(command == FUTEX_WAIT_BITSET, timeout);
  return -ETIMEDOUT;
}

long Answer(uint64_t address, const char* text, uint64_t size) {
  return Copy(address, const_cast<char*>(text), size, true)
             ? static_cast<long>(size)
             : -EFAULT;
}

}  // namespace

long Syscall(uint64_t number, const uint64_t* arguments) {
  const auto& [a, b, c, d, e, f] = At<const uint64_t[6]>(AddressOf(arguments));
  switch (number) {
    case __NR_mmap: {
      File* file = (d & MAP_ANONYMOUS) != 0 ? nullptr : FileOf(e);
      if (file == nullptr && (d & MAP_ANONYMOUS) == 0) return -EBADF;
      return Map(a, b, c, d, file, f);
    }
    case __NR_munmap:
      return Unmap(a, b);
    case __NR_mprotect:
      return Protect(a, b, c, -1);
    case __NR_pkey_mprotect:
      return d < kKeys ? Protect(a, b, c, static_cast<int>(d)) : -EINVAL;
    case __NR_madvise:
      return Advise(a, b, c);
    case __NR_pkey_alloc:
      return AllocateKey();
    case __NR_pkey_free:
      if (a >= kKeys || !key_taken[a]) return -EINVAL;
      key_taken[a] = false;
      return 0;
    case __NR_prctl:
      if (a != DONKY_PR_DELEGATE) return -EINVAL;
      WRITE_CSR(sedeleg, Bit(kUserCall) | Bit(kDonkyException));
      return 0;
    case __NR_process_vm_readv:
      return ReadOwnMemory(b, d);

    case __NR_openat:
      return OpenPath(b);
    case __NR_memfd_create:
      return Open(NewFile());
    case __NR_pipe2:
      return Pipe(a);
    case __NR_close:
      return Close(a);
    case __NR_read:
    case __NR_write:
      return Transfer(a, b, c, number == __NR_write);
    case __NR_pread64:
    case __NR_pwrite64:
      return Transfer(a, b, c, number == __NR_pwrite64, &d);
    case __NR_ftruncate: {
      File* file = FileOf(a);
      if (file == nullptr || file->bytes != 0 || b < file->size) return -EINVAL;
      file->size = b;
      return 0;
    }
    case __NR_newfstatat:
      return Status(a, c);
    case __NR_getcwd:
      return Answer(a, "/", 2);
    // The only link is /proc/self/exe.
    case __NR_readlinkat:
      return Answer(c, "/init", 5);

    case __NR_rt_sigaction:
      return SetAction(a, b, c);
    case __NR_sigaltstack:
      return SetSignalStack(a, b);
    case __NR_timer_create:
      return CreateTimer(b, c);
    case __NR_timer_settime:
      return SetTimer(b, c);
    case __NR_timer_delete:
      return DeleteTimer();
    case __NR_clock_nanosleep:
      return Sleep(b != 0, c);
    case __NR_futex:
      return Futex(b, d);
    case __NR_clock_gettime:
      return CopyOut(b, Time::Now());

    case __NR_getrandom:
      return FillPseudoRandom(a, b);
    case __NR_prlimit64: {
      const uint64_t limit = b == kStackLimit ? kStackSize : 1024;
      return CopyOut(d, Pair{limit, limit});
    }
    case __NR_getpid:
    case __NR_gettid:
    case __NR_set_tid_address:
      return kProcessId;
    // For brk, that is a refusal.
    case __NR_brk:
    case __NR_getppid:
      return 0;
    case __NR_tgkill:
      Panic("the process has raised signal ", c);
    case __NR_exit_group:
      console::Exit(a);
    default:
      return -ENOSYS;
  }
}
