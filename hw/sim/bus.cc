#include "hw/sim/bus.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include <cinttypes>
#include <cstdio>
#include <cstdlib>
#include <utility>

#include "hw/sim/devices.h"

namespace {

// Pages are read as the core touches them, because an image can be all of RAM.
uint64_t* MapRam(const char* image) {
  const int file = open(image, O_RDONLY);
  const off_t size = file < 0 ? 0 : lseek(file, 0, SEEK_END);
  if (size <= 0 || size > RAM_SIZE) {
    Fail("the image is missing, or over", RAM_SIZE);
  }
  constexpr int kAccess = PROT_READ | PROT_WRITE;
  constexpr int kFlags = MAP_PRIVATE | MAP_NORESERVE;
  void* ram = mmap(nullptr, RAM_SIZE, kAccess, kFlags | MAP_ANONYMOUS, -1, 0);
  if (ram == MAP_FAILED ||
      mmap(ram, size, kAccess, kFlags | MAP_FIXED, file, 0) == MAP_FAILED) {
    Fail("could not map RAM of size", RAM_SIZE);
  }
  close(file);
  return static_cast<uint64_t*>(ram);
}

}  // namespace

void Fail(const char* reason, uint64_t value) {
  std::fprintf(stderr, "machine: %s 0x%" PRIx64 "\n", reason, value);
  std::exit(kFailed);
}

Bus::Bus(const char* image, std::string input)
    : ram_(MapRam(image)), input_(std::move(input)) {}

uint64_t Bus::Read(uint64_t address) {
  if (address - RAM_BASE < RAM_SIZE) return Ram(address);
  switch (address) {
    case SOFTWARE_INTERRUPT:
      return software_interrupt_;
    case TIMER_COMPARE:
      return compare_;
    case TIMER_TIME:
      return time();
    case CONSOLE_DATA: {
      if (input_.empty()) return 0;
      const unsigned char byte = input_.front();
      input_.erase(0, 1);
      return byte;
    }
    case CONSOLE_STATUS & ~7: {
      const uint64_t received = input_.empty() ? 0 : CONSOLE_RECEIVED;
      return (CONSOLE_READY | CONSOLE_EMPTY | received) << 32;
    }
    default:  // The core fetches ahead, from wherever it guesses it will go.
      return 0;
  }
}

void Bus::Write(uint64_t address, uint64_t value, unsigned byte_enable) {
  uint64_t mask = 0;
  for (int i = 0; i < 8; i++) {
    if (byte_enable >> i & 1) mask |= uint64_t{0xff} << (8 * i);
  }
  value &= mask;
  switch (address) {
    case SOFTWARE_INTERRUPT:
      if (mask & 1) software_interrupt_ = value & 1;
      break;
    case TIMER_COMPARE:
      compare_ = (compare_ & ~mask) | value;
      break;
    case TIMER_TIME:
      cycles_ = 2 * ((time() & ~mask) | value);
      break;
    case CONSOLE_DATA:
      if (mask & 1 && !divisor_access_) std::putchar(static_cast<char>(value));
      break;
    case CONSOLE_CONTROL & ~7:
      if (mask >> 32) divisor_access_ = value >> 32 & CONSOLE_DIVISOR_ACCESS;
      break;
    case CONSOLE_STATUS & ~7:  // and the modem's control
    case CONSOLE_STATUS + 4:   // the scratch register
      break;
    case SIM_EXIT:
      status_ = static_cast<unsigned char>(value);
      break;
    case SIM_DUMP_START:
      dump_ = value;
      break;
    case SIM_DUMP_END:
      for (; dump_ < value; dump_ += 8) {
        std::printf("%" PRIx64 "\n", Ram(dump_));
      }
      break;
    default:
      Ram(address) = (Ram(address) & ~mask) | value;
  }
}

void Bus::SkipToTimer() {
  if (!timer_due() && compare_ < UINT64_MAX / 4) cycles_ = 2 * compare_;
}

uint64_t& Bus::Ram(uint64_t address) {
  if (address - RAM_BASE >= RAM_SIZE) Fail("nothing is at", address);
  return ram_[(address - RAM_BASE) / 8];
}
