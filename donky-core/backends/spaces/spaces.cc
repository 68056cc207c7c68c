#include "donky-core/backends/spaces/spaces.h"

#include <asm/prctl.h>
#include <sched.h>
#include <sys/mman.h>
#include <sys/syscall.h>

#include <algorithm>
#include <cerrno>
#include <ctime>

#include "donky-core/backends/spaces/template-link.h"

namespace donky {
namespace spaces {
namespace {

// How often a sleeping host asks whether the space has been killed.
constexpr Nanos kLivenessInterval = 50 * kMillisecond;

// About what it costs to wake a sleeping core. With one CPU, spinning only
// keeps the other side from running.
uint64_t SpinCycles() {
  cpu_set_t cpus;
  const bool alone =
      sched_getaffinity(0, sizeof cpus, &cpus) == 0 && CPU_COUNT(&cpus) == 1;
  return alone ? 0 : 150'000;
}

class Space final : public Backend {
 public:
  Space(std::shared_ptr<TemplateLink> link, int64_t pid, const Launch& launch,
        uint64_t spin_cycles)
      : link_(std::move(link)),
        pid_(pid),
        control_(static_cast<Control*>(launch.backend_area)),
        spin_cycles_(spin_cycles) {
    for (const auto& [range, prot] : launch.space.Accessible()) {
      Protect(range, prot);
    }
  }

  ~Space() override { link_->Ask({.kind = Request::kDestroy, .pid = pid_}); }

  uintptr_t gate() const override { return link_->gate(); }

  bool Unpark(Nanos* /*waited*/, donky_error* /*error*/) override {
    return true;
  }
  void Park() override {}

  bool Protect(Range range, int prot) override {
    return Queue({SYS_mprotect,
                  {range.begin, range.size(), static_cast<uint64_t>(prot)}});
  }

  bool Discard(Range range) override {
    return Queue({SYS_madvise, {range.begin, range.size(), MADV_DONTNEED}});
  }

  bool SetThreadPointer(uintptr_t address) override {
    return Queue({SYS_arch_prctl, {ARCH_SET_FS, address}});
  }

  Stop Resume(Nanos deadline) override {
    control_->order_count = std::exchange(order_count_, 0);
    if (PassTurn(control_, kDomainsTurn)) {
      syscall(SYS_futex, &control_->turn, FUTEX_WAKE, 1);
    }
    if (!SpinForTurn(*control_, kHostsTurn, spin_cycles_)) {
      const Stop::Why why = SleepForTurn(deadline);
      if (why != Stop::Why::kYield) return {.why = why};
    }
    const int signal = control_->signal;
    if (signal == 0) return {};
    const uint32_t access = control_->access;
    if (access == DONKY_ACCESS_NONE || access > DONKY_ACCESS_EXECUTE) {
      return {Stop::Why::kSignal, signal};
    }
    return {Stop::Why::kSignal, signal, static_cast<donky_access>(access),
            control_->address};
  }

 private:
  // The most at once is one for each segment, the bridge and the stack.
  static_assert(kMaxSegments + 2 <= std::extent_v<decltype(Control::orders)>);

  bool Queue(const Order& order) {
    control_->orders[order_count_++] = order;
    return true;
  }

  Stop::Why SleepForTurn(Nanos deadline) {
    Nanos next_check = Now() + kLivenessInterval;
    while (!IsTurn(*control_, kHostsTurn)) {
      const Nanos now = Now();
      if (now >= deadline) return Stop::Why::kTimeout;
      if (now >= next_check) {
        // A space that reports a fault passes the turn and then exits.
        if (link_->Ask({.kind = Request::kIsAlive, .pid = pid_}) != 1 &&
            !IsTurn(*control_, kHostsTurn)) {
          return Stop::Why::kVanished;
        }
        next_check = now + kLivenessInterval;
      }
      const timespec nap{0, std::min(deadline, next_check) - now};
      syscall(SYS_futex, &control_->turn, FUTEX_WAIT,
              AnnounceSleep(control_, kHostsTurn), &nap);
    }
    return Stop::Why::kYield;
  }

  std::shared_ptr<TemplateLink> link_;
  int64_t pid_;
  Control* control_;
  uint64_t spin_cycles_;
  uint32_t order_count_ = 0;
};

}  // namespace
}  // namespace spaces

bool CheckSpaces(const char* helper_directory, donky_error* error) {
  return spaces::TemplateLink::Get(helper_directory, error) != nullptr;
}

std::unique_ptr<Backend> LaunchSpaces(const Launch& launch,
                                      donky_error* error) {
  auto link = spaces::TemplateLink::Get(launch.helper_directory, error);
  if (link == nullptr) return nullptr;
  const Layout& layout = launch.layout;
  spaces::Request request{.kind = spaces::Request::kCreate,
                          .arena = layout.arena,
                          .bridge = layout.bridge,
                          .entry = layout.entry,
                          .stack_top = layout.stack.end,
                          .memory_limit = launch.space.memory_limit(),
                          .spin_cycles = spaces::SpinCycles(),
                          .image_count = layout.image.size()};
  std::ranges::copy(layout.image, request.image);
  const int files[] = {launch.image_fd, launch.bridge_fd};
  const int64_t pid = link->Ask(request, files);
  if (pid < 0) {
    FailErrno(error, static_cast<int>(-pid), "start a process for the domain");
    return nullptr;
  }
  return std::make_unique<spaces::Space>(std::move(link), pid, launch,
                                         request.spin_cycles);
}

}  // namespace donky
