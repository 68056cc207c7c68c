// Starts the archive's `init`, a static executable, and takes its traps.
#include <asm/unistd.h>
#include <linux/auxvec.h>
#include <linux/elf.h>
#include <linux/mman.h>
#include <linux/signal.h>

#include "hw/supervisor/supervisor.h"

uint64_t user[32];

namespace {

constexpr uint64_t kFromSupervisor = Bit(8);

// Returns the address of its program headers.
uint64_t Load(File* file) {
  const auto& elf = At<Elf64_Ehdr>(file->bytes);
  uint64_t headers = 0;
  for (uint64_t i = 0; i < elf.e_phnum; ++i) {
    const auto& part =
        At<Elf64_Phdr>(file->bytes + elf.e_phoff + i * sizeof(Elf64_Phdr));
    if (part.p_type == PT_PHDR) headers = part.p_vaddr;
    if (part.p_type != PT_LOAD) continue;
    const uint64_t prot = PROT_READ |
                          ((part.p_flags & PF_W) != 0 ? PROT_WRITE : 0) |
                          ((part.p_flags & PF_X) != 0 ? PROT_EXEC : 0);
    const uint64_t begin = part.p_vaddr & -kPageSize;
    const uint64_t zeros = part.p_vaddr + part.p_filesz;
    Map(begin, part.p_vaddr + part.p_memsz - begin, prot, MAP_FIXED, nullptr,
        0);
    Map(begin, zeros - begin, prot, MAP_FIXED, file,
        part.p_offset & -kPageSize);
    // The core can go wrong around fetch faults. See docs/hardware.md.
    if ((prot & PROT_EXEC) != 0) {
      for (uint64_t at = begin; at < zeros; at += kPageSize)
        Resolve(at, PROT_EXEC);
    }
    if ((prot & PROT_WRITE) != 0 && zeros % kPageSize != 0) {
      __builtin_memset(&At<char>(Resolve(zeros, PROT_WRITE)), 0,
                       -zeros % kPageSize);
    }
  }
  user[kPc] = elf.e_entry;
  return headers;
}

uint64_t next_word;

void Push(uint64_t word) {
  CopyOut(next_word, word);
  next_word += sizeof word;
}

// The file is strings, each with its NUL. Copies it to `at`, and lists them.
void PushStrings(const File* file, uint64_t at) {
  char* text = &At<char>(file->bytes);
  Copy(at, text, file->size, true);
  for (uint64_t i = 0; i < file->size; ++i) {
    if (i == 0 || text[i - 1] == 0) Push(at + i);
  }
  Push(0);
}

void DeliverFault(uint64_t cause, uint64_t address) {
  const uint64_t access = cause == kLoadPageFault    ? PROT_READ
                          : cause == kStorePageFault ? PROT_WRITE
                          : cause == kFetchPageFault ? PROT_EXEC
                                                     : 0;
  if (access != 0 && Resolve(address, access) != 0) return;
  if (cause == kIllegalInstruction) return Deliver(SIGILL, user[kPc]);
  if (cause == kBreakpoint) return Deliver(SIGTRAP, user[kPc]);
  const bool misaligned = cause == kMisalignedLoad || cause == kMisalignedStore;
  Deliver(misaligned ? SIGBUS : SIGSEGV, address);
}

}  // namespace

extern "C" void Start() {
  StartFrames(StartFiles());
  StartPaging();
  File* program = FindFile("init");
  const uint64_t headers = Load(program);

  constexpr uint64_t kRoom = 2 * kPageSize;
  Map(kStackEnd - kStackSize, kStackSize, PROT_READ | PROT_WRITE, MAP_FIXED,
      nullptr, 0);
  const File* arguments = FindFile("arguments");
  const File* environment = FindFile("environment");
  if (arguments->size + environment->size > 3 * kRoom)
    Panic("too many arguments");
  const uint64_t texts = kStackEnd - 3 * kRoom;
  user[kSp] = next_word = texts - kRoom;
  Push(0);
  PushStrings(arguments, texts);
  CopyOut(user[kSp], (next_word - user[kSp]) / 8 - 2);
  PushStrings(environment, texts + arguments->size);
  const uint64_t vector[] = {
      AT_PHDR,   headers,   AT_PHNUM,  At<Elf64_Ehdr>(program->bytes).e_phnum,
      AT_PAGESZ, kPageSize, AT_RANDOM, texts,
      AT_SECURE, 0,         AT_NULL,   0};
  for (const uint64_t word : vector) Push(word);
  WRITE_CSR(dkru, kMonitorBit);
}

extern "C" void Trap() {
  const uint64_t cause = READ_CSR(scause);
  if ((READ_CSR(sstatus) & kFromSupervisor) != 0) {
    Panic("trap ", cause, " at ", user[kPc], ", for ", READ_CSR(stval));
  }
  if ((cause & kInterrupt) != 0) return OnTimer();
  if (cause != kUserCall) return DeliverFault(cause, READ_CSR(stval));
  if (user[kA7] == __NR_rt_sigreturn) return ReturnFromSignal();
  user[kPc] += 4;
  user[kA0] = static_cast<uint64_t>(Syscall(user[kA7], &user[kA0]));
}
