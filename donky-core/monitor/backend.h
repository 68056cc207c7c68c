// All that the monitor knows of an isolation mechanism. A backend gives a
// domain's pages their protection and runs its contexts; what the domain may
// ask for, and what its messages mean, is decided above this interface.
#ifndef DONKY_MONITOR_BACKEND_H_
#define DONKY_MONITOR_BACKEND_H_

#include <sys/mman.h>

#include <algorithm>
#include <memory>
#include <optional>
#include <span>
#include <string>

#include "donky-core/monitor/address-space.h"
#include "donky-core/monitor/layout.h"
#include "donky-core/monitor/mutex.h"

namespace donky {

struct ArenaImage;

// Why a context stopped running. After the first three it can go on, and after
// kFault that means trying the instruction again.
struct Stop {
  enum class Why : uint8_t {
    kYield,
    kInterrupted,
    kFault,
    kCrash,
    kUnresponsive,
    kVanished,
    // A signal from outside has stopped its process.
    kSuspended,
    // It ran while it had not been resumed, and has been killed for that.
    kRunaway,
  };

  Why why = Why::kYield;
  int signal = 0;
  donky_access access = DONKY_ACCESS_NONE;
  uint64_t address = 0;
};

struct Answer {
  uint64_t first;
  uint64_t second;
};

// The registers of one context. All but Interrupt() is for the thread that
// holds the context.
class Runner : Immovable {
 public:
  virtual ~Runner() = default;

  // Readies the context to run on this thread until Deactivate(), forgets
  // earlier interrupts, and adds any time lost to other domains to `waited`. A
  // domain may be evicted while all its contexts are inactive.
  virtual bool Activate(Nanos* waited, donky_error* error) = 0;
  virtual void Deactivate() = 0;

  // Runs it until it stops. At `deadline` it is interrupted.
  virtual Stop Resume(Nanos deadline) = 0;
  // From any thread: makes the current Resume(), or the next, return soon.
  virtual void Interrupt() = 0;

  // For a detached call. Start() lets an active context run with no thread
  // waiting, if CanStart(). When it stops it rings a doorbell, and Peek() says
  // why. It is `started` until Deactivate(), or until Resume(), which then only
  // waits. Any thread may make these calls, one at a time.
  virtual bool CanStart() const { return false; }
  virtual void Start() {}
  virtual bool started() const { return false; }
  virtual std::optional<Stop> Peek() const { return Stop{}; }

  // Sets aside what the context is doing, which at first is nothing, so that it
  // next starts at the image's entry point; and goes back to that. An
  // interrupted context stays on its thread until it has been resumed.
  virtual void PushFrame() = 0;
  virtual void PopFrame() = 0;

  // Forgets all its registers, as if it were new. Returns false if the domain
  // could have left some state beyond them and its pages.
  virtual bool Restart() { return false; }

  // For an inactive context whose thread has exited. Ends it for good if it
  // takes something that other domains need, and returns whether it has. It may
  // wait, so no lock is held.
  virtual bool End() { return false; }

  virtual void SetThreadPointer(uintptr_t address) = 0;

  // Returns false if the domain has no code key.
  virtual bool OpenCode(bool /*open*/) { return false; }

  // For a gate that can answer the context in the middle of Resume(). The
  // floating-point registers are then still the domain's, so `answer` must
  // leave them alone. Nor may it wait, or stop the context.
  using Answerer = Answer (*)(void* user, uint64_t number, uint64_t a,
                              uint64_t b);
  virtual void SetAnswerer(Answerer /*answer*/, void* /*user*/) {}
};

// One domain's instance of a backend. The caller holds the launch's `mutex`.
class Backend : Immovable {
 public:
  // What Map() puts in place of the pages that were there.
  struct Source {
    // For mmap().
    int flags() const {
      return MAP_FIXED | MAP_NORESERVE | (shared ? MAP_SHARED : MAP_PRIVATE) |
             (fd < 0 ? kZeroPages : 0);
    }

    // -1 for zeros.
    int fd = -1;
    bool shared = false;
  };

  virtual ~Backend() = default;

  // The address that the domain calls to yield.
  virtual uintptr_t gate() const = 0;

  // A function `void (bool open)` that does what Runner::OpenCode() does, in
  // the domain and without a message. 0 if there is none.
  virtual uintptr_t code_gate() const { return 0; }

  // A function `void ()` that rings the launch's `notify` doorbell, in the
  // domain and without a message. 0 if there is none.
  virtual uintptr_t notify_gate() const { return 0; }

  // See donky_bridge::futex_gate. 0 if there is none.
  virtual uintptr_t futex_gate() const { return 0; }

  // Maps the context's bridge and signal stack. The backend owns the runner.
  // `area` is the host's view of the bridge's `backend` field.
  virtual Runner* AddRunner(const ContextLayout& layout, int bridge_fd,
                            void* area, donky_error* error) = 0;

  // After Runner::End().
  virtual void RemoveRunner(const Runner* /*runner*/) {}

  // These set errno on failure, after which the domain must not run again.
  // Map() holds at once, against a domain that resists. The other two are for
  // the domain's own pages, and hold before the context that asked runs again.
  virtual bool Map(std::span<const FileMapping> mappings, Source source,
                   int prot) = 0;
  virtual bool Protect(Range range, int prot) = 0;
  virtual bool Discard(Range range) = 0;

  // For an instance that has just been loaded from a checkpoint's file, and has
  // not run. Returns whether Revert() may be used.
  virtual bool PrepareRevert(std::span<const FileMapping> /*saved*/,
                             int /*fd*/) {
    return true;
  }
  // After Runner::Restart(). Gives the pages of `ranges` what was mapped under
  // them.
  virtual bool Revert(std::span<const Range> ranges) {
    return std::ranges::all_of(ranges,
                               [this](Range range) { return Discard(range); });
  }

  // Linux fills out a huge page wherever the advice allows one, even among
  // pages that cannot be written, and so are not charged. So an arena starts
  // with the advice against them. If this returns true, Protect() from now on
  // advises for them where it makes pages writable, and against them first
  // where it does not.
  virtual bool AllowHugePages() { return false; }
  // Splits the huge page that `page` is part of. It is in order with Protect()
  // and Discard().
  virtual void SplitHugePage(Range /*page*/) {}

  // For a backend that evicts domains.
  virtual void Pin(bool /*pinned*/) {}
  virtual uint64_t evictions() const { return 0; }

  // After Halt(). If it returns true, destroying the backend leaves the arena's
  // mappings and pages in place, and inaccessible, for BackendType::rewind.
  virtual bool Keep() { return false; }
  // After Halt(). If it returns true, the backend has no runners, and may
  // outlive its launch to stay with the arena. The pages remain as they are, on
  // keys that no domain has.
  virtual bool Park() { return false; }
  // For a parked backend. Gives the pages the protections and the bytes of
  // `image`. If it fails, Keep() and BackendType::rewind can still be used.
  virtual bool Rewind(const ArenaImage& /*image*/) { return false; }

  // From now on, keeps the domain from the host as far as the backend can. Only
  // one that otherwise leaves it open has anything to do.
  virtual void Seal() {}

  // The system calls that take no argument and that the filter always allows,
  // for a gate that can make them itself.
  virtual void Admit(std::span<const uint32_t> /*numbers*/) {}
  // How many calls the gate has made or answered, with no message.
  virtual uint64_t CallsInPlace() const { return 0; }

  // When it returns, the domain can never touch a region again, and its code
  // has stopped or is about to.
  virtual void Halt() = 0;

  // How the next Resume() would fail, if the domain has been killed.
  virtual std::optional<Stop> Lost() const { return std::nullopt; }

  virtual Nanos CpuTime() const = 0;
  // See donky_domain_footprint(), but without the bridges. 0 if it cannot tell.
  virtual size_t Footprint() const { return 0; }
};

// What a backend needs to start a domain. `space` and `mutex`, which guards it,
// outlive the backend.
struct Launch {
  const AddressSpace& space;
  Mutex& mutex;
  uintptr_t entry;
  size_t memory_limit;
  const char* helper_directory;
  bool code_key;
  donky_doorbells doorbells;
  // Empty for none.
  const std::string& key_group;
  // See Layout::public_end.
  uintptr_t public_end;
  // The arena has been rewound, and is not to be emptied.
  bool rewound;
  // The arena's parked backend, if any, which the launch takes.
  std::unique_ptr<Backend>& parked;
};

struct BackendType {
  const char* name;
  // Whether its arenas are in the host's own address space.
  bool in_host;
  bool (*check)(const char* helper_directory, donky_error* error);
  // Only after `check` has passed. The arena starts empty and inaccessible.
  std::unique_ptr<Backend> (*launch)(const Launch& launch, donky_error* error);
  // Whether it honours `Launch::code_key` on this machine. Null if never.
  bool (*has_code_key)(const char* helper_directory, donky_error* error);
  // Waits until the memory and the tasks of ended domains are free. Null if
  // Halt() does.
  void (*await_ended)();
  // Gives an arena that has no domain the mappings and the bytes of `image`,
  // all inaccessible, and nothing else. Null if arenas are never reused.
  bool (*rewind)(const ArenaImage& image, bool kept);
};

// Each processor has its own list. The first backend is "auto", and must
// contain arbitrary code.
std::span<const BackendType> BackendTypes();

}  // namespace donky

#endif  // DONKY_MONITOR_BACKEND_H_
