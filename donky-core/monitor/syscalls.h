// The system calls that a domain may make. They work on its own arena alone and
// take no pointer. Every other call fails with EPERM.
#ifndef DONKY_MONITOR_SYSCALLS_H_
#define DONKY_MONITOR_SYSCALLS_H_

#include "donky-core/monitor/backend.h"

namespace donky {

class Syscalls {
 public:
  Syscalls(AddressSpace* space, Backend* backend, donky_stats* stats)
      : space_(space), backend_(backend), stats_(stats) {}

  // Replaces `words` with the reply. Returns false, with errno set, if the
  // backend could not carry out a change.
  bool Serve(uint32_t number, donky_words* words);

  // How the domain's latest request for more memory went.
  AddressSpace::Verdict last_growth() const { return last_growth_; }
  void ForgetGrowth() { last_growth_ = AddressSpace::Verdict::kDone; }

 private:
  int64_t Dispatch(uint32_t number, const donky_words& in, donky_words* out);
  int64_t Mmap(const donky_words& in);
  int64_t Apply(AddressSpace::Outcome outcome, Range range, int prot,
                bool empties);

  AddressSpace* space_;
  Backend* backend_;
  donky_stats* stats_;
  bool backend_failed_ = false;
  AddressSpace::Verdict last_growth_ = AddressSpace::Verdict::kDone;
};

}  // namespace donky

#endif  // DONKY_MONITOR_SYSCALLS_H_
