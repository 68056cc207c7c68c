// All the registers of a context that a signal has stopped. They are kept in
// the monitor's memory, in the form that rt_sigreturn reads.
#ifndef DONKY_BACKENDS_IN_PROCESS_SAVED_FRAME_H_
#define DONKY_BACKENDS_IN_PROCESS_SAVED_FRAME_H_

#include <ucontext.h>

#include <vector>

#include "donky-core/monitor/base.h"

namespace donky {

class SavedFrame : Immovable {
 public:
  SavedFrame();
  ~SavedFrame();

  // For a signal handler.
  void CopyFrom(const ucontext_t& frame);

  uintptr_t sp() const;
  // The domain may have been given another key since it stopped.
  void SetPkru(uint32_t pkru);
  // The stack pointer with which to call rt_sigreturn on this thread.
  uintptr_t Prepare();

 private:
  struct alignas(64) Line {
    uint8_t bytes[64];
  };

  ucontext_t context_{};
  // An XSAVE area.
  std::vector<Line> state_;
};

}  // namespace donky

#endif  // DONKY_BACKENDS_IN_PROCESS_SAVED_FRAME_H_
