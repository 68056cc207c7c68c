// A supervisor for one process with one thread, with as much of Linux's system
// calls as the monitor, static glibc and the tests use. docs/hardware.md says
// what it adds to them.
//
//   0x0000_0000  devices          0x8000_0000  RAM, for the supervisor alone
//   0x4000_0000  the process      0xc000_0000  the process again, to the end
//
// It trusts the process not to use up its tables, and stops if that happens.
#ifndef HW_SUPERVISOR_SUPERVISOR_H_
#define HW_SUPERVISOR_SUPERVISOR_H_

#include <linux/errno.h>
#include <stddef.h>

#include "hw/bare/console.h"
#include "hw/supervisor/clock.h"

using namespace riscv;

template <typename... Parts>
[[noreturn]] void Panic(Parts... parts) {
  console::Line("supervisor: ", parts...);
  console::Exit(120);
}

constexpr uint64_t PageUp(uint64_t n) {
  return (n + kPageSize - 1) & -kPageSize;
}
constexpr uint64_t Least(uint64_t a, uint64_t b) { return a < b ? a : b; }

// The process's integer registers, with its program counter in place of zero.
enum Register { kPc, kRa, kSp, kA0 = 10, kA1, kA2, kA7 = 17 };
// NOLINTNEXTLINE(bugprone-dynamic-static-initializers): it is only zeros.
extern "C" uint64_t user[32];

// frames.cc. A frame is the address of a page of RAM, and is zeros when new.
void StartFrames(uint64_t first);
uint64_t NewFrame();
void FreeFrame(uint64_t frame);

// files.cc. All files are in memory: the archive's, and unnamed ones.
struct File {
  uint64_t size;
  // Where one of the archive's lies. The others have two levels of tables.
  uint64_t bytes;
  uint64_t table;
  int references;

  uint64_t FrameAt(uint64_t offset);
  void Punch(uint64_t offset, uint64_t end);
  void Release();
};
// Returns the end of the archive.
uint64_t StartFiles();
File* FindFile(const char* path);
File* NewFile();
// Null unless it is open.
File* FileOf(uint64_t fd);
long Open(File* file);
long Close(uint64_t fd);
// Without an offset, these take the descriptor's own.
long Transfer(uint64_t fd, uint64_t address, uint64_t size, bool writes,
              const uint64_t* offset = nullptr);
void Append(File* file, char c);

// mappings.cc. Pages are made when they are first touched.
constexpr uint64_t kUserBegin = 0x4000'0000;
constexpr uint64_t kStackEnd = 0x8000'0000;
constexpr uint64_t kStackSize = 8 << 20;
// All that the process maps has this key, until it asks for another.
constexpr uint64_t kProcessKey = 1;
void StartPaging();
long Map(uint64_t address, uint64_t size, uint64_t prot, uint64_t flags,
         File* file, uint64_t offset);
long Unmap(uint64_t address, uint64_t size);
// A negative `key` leaves the keys as they are.
long Protect(uint64_t address, uint64_t size, uint64_t prot, int key);
long Advise(uint64_t address, uint64_t size, uint64_t advice);
void ListMappings(File* to);
// Returns the physical address, or 0 if the page does not allow `access`.
uint64_t Resolve(uint64_t address, uint64_t access);
// Between the process's memory and the supervisor's.
bool Copy(uint64_t address, void* own, uint64_t size, bool outwards);

template <typename T>
long CopyIn(T* to, uint64_t address) {
  return Copy(address, to, sizeof *to, false) ? 0 : -EFAULT;
}
template <typename T>
long CopyOut(uint64_t address, T from) {
  return Copy(address, &from, sizeof from, true) ? 0 : -EFAULT;
}

// signals.cc. No signal but the timer's comes by itself, and that one waits for
// a handler to return.
void Deliver(int signal, uint64_t address);
void ReturnFromSignal();
long SetAction(uint64_t signal, uint64_t action, uint64_t old);
long SetSignalStack(uint64_t stack, uint64_t old);
long CreateTimer(uint64_t event, uint64_t id);
long SetTimer(uint64_t flags, uint64_t setting);
long DeleteTimer();
void OnTimer();
long Sleep(bool absolute, uint64_t time);

// syscalls.cc.
long Syscall(uint64_t number, const uint64_t* arguments);

#endif  // HW_SUPERVISOR_SUPERVISOR_H_
