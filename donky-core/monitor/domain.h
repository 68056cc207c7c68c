// A domain's life: loading it, the protocol of its calls, and its end.
#ifndef DONKY_MONITOR_DOMAIN_H_
#define DONKY_MONITOR_DOMAIN_H_

#include <memory>
#include <optional>

#include "donky-core/monitor/arena.h"
#include "donky-core/monitor/backend.h"
#include "donky-core/monitor/bridge.h"
#include "donky-core/monitor/syscalls.h"

namespace donky {

class Domain : Immovable {
 public:
  bool Start(const BackendType& type, const Image& image,
             const donky_domain_options& options, donky_error* error);
  bool Call(uint32_t entry, donky_words* words, uint64_t timeout_ns,
            donky_host host, donky_error* error);
  void End(const donky_error& reason);

  bool alive() const { return live_ != nullptr; }
  Bridge* bridge() const { return live_ ? &live_->bridge : nullptr; }
  const donky_stats& stats() const { return stats_; }

 private:
  // All that ending the domain frees, last member first. A frame that finds it
  // gone unwinds without touching the domain.
  struct Live {
    Arena arena;
    Bridge bridge;
    std::unique_ptr<AddressSpace> space;
    std::unique_ptr<Backend> backend;
    std::unique_ptr<Syscalls> syscalls;
  };

  bool Transact(donky_message* message, uint64_t timeout_ns, donky_host host,
                donky_error* error);
  bool Converse(donky_message* message, donky_host host, donky_error* error);
  bool RunUntilHostIsNeeded(donky_message* message, donky_error* error);
  bool Explain(const Stop& stop, donky_error* error) const;
  bool ExplainExit(uint64_t status, donky_error* error) const;
  bool ExplainShortage(donky_error* error) const;

  std::unique_ptr<Live> live_;
  donky_error end_reason_{};
  donky_stats stats_{};
  uint64_t serial_ = 0;
  int depth_ = 0;
  // Deadlines are on the domain's own clock, Now() - waited_, so that a
  // neighbour who holds the only key cannot make it time out.
  Nanos deadline_ = kNever;
  Nanos waited_ = 0;
};

}  // namespace donky

#endif  // DONKY_MONITOR_DOMAIN_H_
