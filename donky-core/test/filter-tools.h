// Files and filters, for the tests of filters.
#ifndef DONKY_TEST_FILTER_TOOLS_H_
#define DONKY_TEST_FILTER_TOOLS_H_

#include <sys/syscall.h>

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "donky-core/monitor/base.h"

namespace donky::test {

// A new folder, removed at the end, with:
//
//   in/file      "inside"      for the domain
//   out/file     "outside"     not for it
class Scratch : Immovable {
 public:
  Scratch();
  ~Scratch();

  const std::string& root() const { return root_; }
  std::string operator/(const std::string& name) const {
    return root_ + "/" + name;
  }

  void Write(const std::string& name, const std::string& text) const;
  std::string Read(const std::string& name) const;
  void Link(const std::string& name, const std::string& target) const;
  bool Has(const std::string& name) const;

 private:
  std::string root_;
};

// Builds a donky_filter, which lasts until the next change.
class Policy : Immovable {
 public:
  using Decide = std::function<int64_t(const donky_syscall_request&)>;

  Policy() = default;
  explicit Policy(Decide decide) : decide_(std::move(decide)) {}

  Policy& Allow(const donky_rule& rule);
  // Every call whose paths and descriptors are all beneath `folder`.
  Policy& AllowBeneath(const std::string& folder);

  const donky_filter* get();

 private:
  Decide decide_;
  std::vector<donky_rule> rules_;
  std::vector<std::unique_ptr<std::string>> texts_;
  donky_filter filter_{};
};

inline int64_t AllowAll(const donky_syscall_request& /*request*/) {
  return DONKY_FILTER_ALLOW;
}

// Has the kernel report when anyone opens a file.
class OpenWatch {
 public:
  explicit OpenWatch(const std::string& path);

  // Since the last time that it was asked.
  bool Opened() const;

 private:
  UniqueFd events_;
};

// A million in a soak on a real CPU, and otherwise fewer.
uint64_t RaceTries();

// The control for a race: checks the path at `shared` as a filter does, and
// then gives the kernel that same pointer. Returns whether `watch` saw the file
// opened before kHangGuard had passed.
bool WinsWithoutTheCopy(const char* shared, const std::string& allowed,
                        const OpenWatch& watch);

}  // namespace donky::test

#endif  // DONKY_TEST_FILTER_TOOLS_H_
