// Runs a flat image on the RTL, with the devices of devices.h.
//
//   machine IMAGE MAX_CYCLES [STALL_SEED] < INPUT
//
// The console is standard input, which is read to its end first, and standard
// output. With a seed, memory answers after random delays. The status is the
// program's own, or kFailed with a reason.
#include <cstdio>
#include <cstdlib>
#include <iostream>
#include <iterator>
#include <random>

#include "Vdonky_sim.h"
#include "hw/sim/bus.h"

namespace {

constexpr uint64_t kResetCycles = 4;
// After this long in wfi, the core has finished its writes. Nothing but the
// timer can then wake it, so the wait is not simulated.
constexpr uint64_t kSettleCycles = 256;

}  // namespace

int main(int argc, char** argv) {
  if (argc < 3 || argc > 4) {
    std::fputs("usage: machine IMAGE MAX_CYCLES [STALL_SEED] < INPUT\n",
               stderr);
    return kFailed;
  }
  std::setvbuf(stdout, nullptr, _IOLBF, 0);
  Bus bus(argv[1], {std::istreambuf_iterator<char>(std::cin), {}});
  const uint64_t max_cycles = std::strtoull(argv[2], nullptr, 0);
  const bool stalls = argc == 4;
  std::mt19937 random(stalls ? std::strtoul(argv[3], nullptr, 0) : 0);

  Vdonky_sim top;
  uint64_t asleep = 0;
  for (uint64_t cycle = 0; cycle < max_cycles; cycle++, bus.Tick()) {
    top.clk_i = 0;
    top.eval();
    top.clk_i = 1;
    top.eval();

    top.rst_ni = cycle >= kResetCycles;
    if (top.rst_ni && top.request_o) {
      const uint64_t address = top.address_o & ~uint64_t{7};
      if (top.write_o) {
        bus.Write(address, top.wdata_o, top.byte_enable_o);
      } else {
        top.rdata_i = bus.Read(address);
      }
    }
    if (const auto status = bus.status()) return *status;

    asleep = top.asleep_o ? asleep + 1 : 0;
    if (asleep == kSettleCycles) bus.SkipToTimer();
    top.time_i = bus.time();
    top.timer_irq_i = bus.timer_due();
    top.software_irq_i = bus.software_interrupt();
    if (stalls && random() % 4 == 0) top.stall_i = !top.stall_i;
  }
  Fail("the cycles have run out, and the program is at", top.pc_o);
}
