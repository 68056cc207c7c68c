// Runs a flat image on the Verilator model, with the devices of devices.h.
//
//   machine IMAGE MAX_CYCLES [STALL_SEED]
//
// The console is standard output. With a seed, memory answers after random
// delays. The status is the program's own, or kFailed with a reason.
#include <cinttypes>
#include <cstdio>
#include <cstdlib>
#include <fstream>
#include <optional>
#include <random>
#include <vector>

#include "Vdonky_sim.h"
#include "hw/sim/devices.h"

namespace {

constexpr int kFailed = 125;

[[noreturn]] void Fail(const char* reason, uint64_t value) {
  std::fprintf(stderr, "machine: %s 0x%" PRIx64 "\n", reason, value);
  std::exit(kFailed);
}

class Bus {
 public:
  bool Load(const char* path) {
    std::ifstream file(path, std::ios::binary);
    file.read(reinterpret_cast<char*>(ram_.data()), RAM_SIZE);
    return file.eof() && file.gcount() > 0;
  }

  // Addresses are of aligned words.
  uint64_t Read(uint64_t address) {
    if (address == TIMER_TIME) return time_;
    if (address == TIMER_COMPARE) return compare_;
    if (address == (CONSOLE_STATUS & ~7)) return uint64_t{CONSOLE_READY} << 32;
    // The core fetches ahead, from wherever it guesses that it will go.
    return address - RAM_BASE < RAM_SIZE ? Ram(address) : 0;
  }

  void Write(uint64_t address, uint64_t value, unsigned byte_enable) {
    uint64_t mask = 0;
    for (int i = 0; i < 8; i++) {
      if (byte_enable >> i & 1) mask |= uint64_t{0xff} << (8 * i);
    }
    value &= mask;
    switch (address) {
      case TIMER_COMPARE:
        compare_ = (compare_ & ~mask) | value;
        break;
      case CONSOLE_DATA:
        std::putchar(static_cast<unsigned char>(value));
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

  void Tick() { time_++; }
  uint64_t time() const { return time_; }
  bool timer_due() const { return time_ >= compare_; }
  std::optional<int> status() const { return status_; }

 private:
  uint64_t& Ram(uint64_t address) {
    if (address - RAM_BASE >= RAM_SIZE) Fail("nothing is at", address);
    return ram_[(address - RAM_BASE) / 8];
  }

  std::vector<uint64_t> ram_ = std::vector<uint64_t>(RAM_SIZE / 8);
  uint64_t time_ = 0;
  uint64_t compare_ = UINT64_MAX;
  uint64_t dump_ = 0;
  std::optional<int> status_;
};

}  // namespace

int main(int argc, char** argv) {
  if (argc < 3 || argc > 4) {
    std::fputs("usage: machine IMAGE MAX_CYCLES [STALL_SEED]\n", stderr);
    return kFailed;
  }
  Bus bus;
  if (!bus.Load(argv[1])) Fail("the image is missing, or over", RAM_SIZE);
  const uint64_t max_cycles = std::strtoull(argv[2], nullptr, 0);
  const bool stalls = argc == 4;
  std::mt19937 random(stalls ? std::strtoul(argv[3], nullptr, 0) : 0);

  Vdonky_sim top;
  for (; bus.time() < max_cycles; bus.Tick()) {
    top.rst_ni = bus.time() >= 4;
    top.clk_i = 0;
    top.eval();

    uint64_t rdata = top.rdata_i;
    if (top.rst_ni && top.request_o) {
      const uint64_t address = top.address_o & ~uint64_t{7};
      if (top.write_o) {
        bus.Write(address, top.wdata_o, top.byte_enable_o);
      } else {
        rdata = bus.Read(address);
      }
    }
    if (const auto status = bus.status()) return *status;

    top.clk_i = 1;
    top.eval();
    top.rdata_i = rdata;
    top.timer_irq_i = bus.timer_due();
    if (stalls && random() % 4 == 0) top.stall_i = !top.stall_i;
  }
  Fail("the program is still running at cycle", max_cycles);
}
