// A domain's filter, compiled from a donky_filter.
#ifndef DONKY_FILTER_FILTER_H_
#define DONKY_FILTER_FILTER_H_

#include <array>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "donky-core/common/signatures.h"
#include "donky-core/monitor/syscall-filter.h"

namespace donky {

class Filter final : public SyscallFilter {
 public:
  // Null if a rule is bad. Nothing that `filter` points to is kept, but `user`.
  static std::shared_ptr<const Filter> Compile(const donky_filter& filter,
                                               donky_error* error);

  // False if every call with this number gets -EPERM, whatever its arguments.
  bool Considers(uint32_t number) const;

  std::span<const uint32_t> admitted() const override { return admitted_; }
  // In files.cc.
  int64_t Serve(donky_id domain, uint32_t number, const donky_words& in,
                Bridge* bridge, Descriptors* descriptors) const override;

  // Asks the rules for the request's number, and then `decide`. Returns
  // DONKY_FILTER_ALLOW, or the result that the domain gets.
  int64_t Decide(const donky_syscall_request& request) const;

 private:
  struct Condition {
    size_t index;
    donky_match match;
    uint64_t mask;
    uint64_t value;
    std::string text;

    // Takes `given` as its text, in the form that requests have. Returns what
    // is wrong with it as a condition on an argument of this `kind`, or null.
    const char* Prepare(Argument kind, const char* given);
    bool Holds(const donky_syscall_argument& argument) const;
  };
  using Rule = std::vector<Condition>;

  bool Add(const donky_rule& rule, size_t position, donky_error* error);

  std::array<std::vector<Rule>, kSyscallCount> rules_;
  std::vector<uint32_t> admitted_;
  decltype(donky_filter::decide) decide_ = nullptr;
  void* user_ = nullptr;
};

}  // namespace donky

#endif  // DONKY_FILTER_FILTER_H_
