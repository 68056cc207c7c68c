// The system calls that a filter can allow, and what their arguments are. The
// monitor makes no other call for a domain, so this list is the whole of what a
// domain can reach in the kernel. It holds no pointer: the guest runtime uses
// it before the image is relocated.
#ifndef DONKY_COMMON_SIGNATURES_H_
#define DONKY_COMMON_SIGNATURES_H_

#include <sys/syscall.h>

#include <array>
#include <cstdint>

#include "donky/abi.h"
#include "donky/filter.h"

namespace donky {

enum class Argument : uint8_t {
  kNone,
  kInt,
  kLong,
  kFile,
  // The folder that the next argument, a path, is relative to.
  kFolder,
  kPath,
  // Bytes for the kernel to read, or to write. The next argument is their size.
  kIn,
  kOut,
  kSize,
  // A struct stat for the kernel to write.
  kStatus,
};

struct Signature {
  char name[11];
  Argument arguments[DONKY_WORD_COUNT];
};

constexpr uint32_t kSyscallCount = 320;

inline constexpr auto kSignatures = [] {
  using enum Argument;
  std::array<Signature, kSyscallCount> table{};
  table[SYS_openat] = {"openat", {kFolder, kPath, kInt, kInt}};
  table[SYS_newfstatat] = {"newfstatat", {kFolder, kPath, kStatus, kInt}};
  table[SYS_faccessat] = {"faccessat", {kFolder, kPath, kInt}};
  table[SYS_readlinkat] = {"readlinkat", {kFolder, kPath, kOut, kSize}};
  table[SYS_mkdirat] = {"mkdirat", {kFolder, kPath, kInt}};
  table[SYS_unlinkat] = {"unlinkat", {kFolder, kPath, kInt}};
  table[SYS_renameat] = {"renameat", {kFolder, kPath, kFolder, kPath}};
  table[SYS_read] = {"read", {kFile, kOut, kSize}};
  table[SYS_write] = {"write", {kFile, kIn, kSize}};
  table[SYS_pread64] = {"pread64", {kFile, kOut, kSize, kLong}};
  table[SYS_pwrite64] = {"pwrite64", {kFile, kIn, kSize, kLong}};
  table[SYS_getdents64] = {"getdents64", {kFile, kOut, kSize}};
  table[SYS_lseek] = {"lseek", {kFile, kLong, kInt}};
  table[SYS_fstat] = {"fstat", {kFile, kStatus}};
  table[SYS_ftruncate] = {"ftruncate", {kFile, kLong}};
  table[SYS_fsync] = {"fsync", {kFile}};
  table[SYS_fdatasync] = {"fdatasync", {kFile}};
  table[SYS_close] = {"close", {kFile}};
  table[SYS_getuid] = {"getuid"};
  table[SYS_geteuid] = {"geteuid"};
  table[SYS_getgid] = {"getgid"};
  table[SYS_getegid] = {"getegid"};
  table[SYS_getppid] = {"getppid"};
  return table;
}();

// Null for a call that is not in the list.
constexpr const Signature* SignatureOf(uint64_t number) {
  const Signature* table = kSignatures.data();
  return number < kSyscallCount && table[number].name[0] != 0 ? &table[number]
                                                              : nullptr;
}

}  // namespace donky

#endif  // DONKY_COMMON_SIGNATURES_H_
