// The host's view of the bridge. The domain can change it at any moment, so it
// is only ever copied.
#ifndef DONKY_MONITOR_BRIDGE_H_
#define DONKY_MONITOR_BRIDGE_H_

#include <memory>
#include <string>
#include <string_view>

#include "donky-core/common/words.h"
#include "donky-core/monitor/account.h"

namespace donky {

class Bridge : Immovable {
 public:
  Bridge() = default;
  ~Bridge() { Close(); }

  // Returns the file from which the backend maps the domain's view.
  UniqueFd Open(donky_error* error);

  // Makes it all zeros, and keeps a few of the pages that have been used.
  bool Wipe();
  // Once the domain has ended.
  void FreeAllButShared();
  // Once nothing will use it again.
  void Close();
  size_t ResidentBytes() const;

  // One or the other, before each call. A reading saves the domain a message.
  void SetClock(Nanos now);
  void ClearClock() { view_->clock.monotonic = 0; }
  void SetNotifyGate(uintptr_t gate) { view_->notify_gate = gate; }
  void SetFutexGate(uintptr_t gate) { view_->futex_gate = gate; }

  void Send(const donky_message& message) { Copy(&view_->message, message); }
  // The barrier stops the compiler from reading the bridge again for it.
  void Receive(donky_message* message) const {
    Copy(message, view_->message);
    asm volatile("" : : "r"(message) : "memory");
  }

  bool Write(const void* from, size_t size);
  bool Read(void* to, size_t size) const;

  // A system call's arguments and results. Sizes are at most DONKY_IO_SIZE.
  std::string ReadPath(size_t index) const;
  std::string ReadIo(size_t size) const;
  void WriteIo(std::string_view bytes);

  // All that a signal handler's own messages overwrite.
  struct Saved {
    donky_message message;
    // Null unless it was in use.
    std::unique_ptr<donky_io> io;
  };
  Saved Save() const;
  void Restore(const Saved& saved);

  // As one line of printable ASCII.
  std::string LastWords() const;

  void* backend_area() const { return view_->backend; }
  void* shared_area() const { return view_->shared; }

 private:
  donky_bridge* view_ = nullptr;
  Reservation mapping_;
};

}  // namespace donky

#endif  // DONKY_MONITOR_BRIDGE_H_
