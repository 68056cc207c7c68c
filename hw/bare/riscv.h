// The privileged architecture and the Donky extension, for programs that run on
// the core.
#ifndef HW_BARE_RISCV_H_
#define HW_BARE_RISCV_H_

#include <stdint.h>

asm(".include \"hw/bare/donky.inc\"");

// Zero if the instruction traps and is skipped.
#define READ_CSR(name)                                        \
  ({                                                          \
    uint64_t value_ = 0;                                      \
    asm volatile("csrr %0, " #name : "+r"(value_)::"memory"); \
    value_;                                                   \
  })
#define WRITE_CSR(name, value) \
  asm volatile("csrw " #name ", %0" ::"r"(uint64_t{value}) : "memory")

namespace riscv {

constexpr uint64_t Bit(int n) { return uint64_t{1} << n; }

// Causes of traps.
constexpr int kFetchAccessFault = 1;
constexpr int kIllegalInstruction = 2;
constexpr int kBreakpoint = 3;
constexpr int kMisalignedLoad = 4;
constexpr int kLoadAccessFault = 5;
constexpr int kMisalignedStore = 6;
constexpr int kUserCall = 8;
constexpr int kSupervisorCall = 9;
constexpr int kMachineCall = 11;
constexpr int kFetchPageFault = 12;
constexpr int kLoadPageFault = 13;
constexpr int kDonkyException = 14;
constexpr int kStorePageFault = 15;
constexpr uint64_t kInterrupt = Bit(63);

// Sv39.
constexpr uint64_t kPageSize = 4096;
constexpr uint64_t kSv39 = uint64_t{8} << 60;
constexpr uint64_t kValid = Bit(0);
constexpr uint64_t kRead = Bit(1);
constexpr uint64_t kWrite = Bit(2);
constexpr uint64_t kExecute = Bit(3);
constexpr uint64_t kUser = Bit(4);
// The core sets neither of the accessed and dirty bits, and faults without.
constexpr uint64_t kLeaf = kValid | Bit(6) | Bit(7);

constexpr uint64_t kKeys = 1024;

constexpr uint64_t Pte(uint64_t physical, uint64_t flags, uint64_t key = 0) {
  return key << 54 | physical >> 2 | flags;
}

// DKRU.
constexpr int kSlots = 4;
constexpr uint64_t kMonitorBit = Bit(63);
constexpr uint64_t kSoftwareBits = kMonitorBit - Bit(44);

constexpr uint64_t Slot(int slot, uint64_t key) { return key << (11 * slot); }
constexpr uint64_t ReadOnlySlot(int slot, uint64_t key) {
  return Slot(slot, key | kKeys);
}

// Of ustatus.
constexpr uint64_t kCheckFetches = Bit(2);

inline void FlushTlb() { asm volatile("sfence.vma" ::: "memory"); }

inline uint64_t AddressOf(const volatile void* pointer) {
  return reinterpret_cast<uint64_t>(pointer);
}

template <typename T>
T& At(uint64_t address) {
  return *reinterpret_cast<T*>(address);  // NOLINT(performance-no-int-to-ptr)
}

}  // namespace riscv

#endif  // HW_BARE_RISCV_H_
