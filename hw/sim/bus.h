// The memory and the devices of devices.h, as the RTL sees them.
#ifndef HW_SIM_BUS_H_
#define HW_SIM_BUS_H_

#include <cstdint>
#include <optional>
#include <string>

// The simulator's status if it gives up.
constexpr int kFailed = 125;

[[noreturn]] void Fail(const char* reason, uint64_t value);

class Bus {
 public:
  // RAM starts with the file `image`, which stays as it is. The console
  // receives `input`, and sends to standard output.
  Bus(const char* image, std::string input);

  // Addresses are of aligned words.
  uint64_t Read(uint64_t address);
  void Write(uint64_t address, uint64_t value, unsigned byte_enable);

  void Tick() { cycles_++; }
  // Lets the time pass until the timer is due, if it is set.
  void SkipToTimer();

  uint64_t time() const { return cycles_ / 2; }
  bool timer_due() const { return time() >= compare_; }
  bool software_interrupt() const { return software_interrupt_; }
  std::optional<int> status() const { return status_; }

 private:
  uint64_t& Ram(uint64_t address);

  uint64_t* ram_;
  uint64_t cycles_ = 0;
  uint64_t compare_ = UINT64_MAX;
  bool software_interrupt_ = false;
  std::string input_;
  bool divisor_access_ = false;
  uint64_t dump_ = 0;
  std::optional<int> status_;
};

#endif  // HW_SIM_BUS_H_
