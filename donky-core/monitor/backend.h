// All that the monitor knows of an isolation mechanism. A backend gives a
// domain's pages their protection and runs its context; what the domain may ask
// for, and what its messages mean, is decided above this interface.
#ifndef DONKY_MONITOR_BACKEND_H_
#define DONKY_MONITOR_BACKEND_H_

#include <memory>
#include <span>

#include "donky-core/monitor/address-space.h"
#include "donky-core/monitor/layout.h"

namespace donky {

// Why a domain stopped running. Only after kYield can it run again.
struct Stop {
  enum class Why : uint8_t { kYield, kTimeout, kSignal, kVanished };

  Why why = Why::kYield;
  int signal = 0;
  donky_access access = DONKY_ACCESS_NONE;
  uint64_t address = 0;
};

// One domain's instance of a backend.
class Backend : Immovable {
 public:
  virtual ~Backend() = default;

  // The address that the domain calls to yield.
  virtual uintptr_t gate() const = 0;

  // Readies the domain to run on this thread until Park(), and adds any time
  // spent waiting for other domains to `waited`. A parked domain may be
  // evicted.
  virtual bool Unpark(Nanos* waited, donky_error* error) = 0;
  virtual void Park() = 0;

  // The rest need the domain unparked. A change takes effect before the domain
  // next runs. After a failure, which sets errno, it must not run again.
  virtual bool Protect(Range range, int prot) = 0;
  virtual bool Discard(Range range) = 0;
  virtual bool SetThreadPointer(uintptr_t address) = 0;
  virtual Stop Resume(Nanos deadline) = 0;
};

// What a backend needs to start a domain. `space` and `backend_area` outlive
// it.
struct Launch {
  const Layout& layout;
  const AddressSpace& space;
  int image_fd;
  int bridge_fd;
  void* backend_area;
  const char* helper_directory;
};

struct BackendType {
  const char* name;
  bool (*check)(const char* helper_directory, donky_error* error);
  // Only after `check` has passed. The domain starts parked.
  std::unique_ptr<Backend> (*launch)(const Launch& launch, donky_error* error);
};

// Each processor's list of backends defines these.
std::span<const BackendType> BackendTypes();
extern const uint16_t kElfMachine;

}  // namespace donky

#endif  // DONKY_MONITOR_BACKEND_H_
