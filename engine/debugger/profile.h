// One CPU profile: a tree of stacks, and the samples in order.
#ifndef DONKY_ENGINE_DEBUGGER_PROFILE_H_
#define DONKY_ENGINE_DEBUGGER_PROFILE_H_

#include <cstdint>
#include <map>
#include <span>
#include <string>
#include <vector>

namespace donky::debugger {

struct Frame {
  int script = 0;
  // Where its function begins, counted from 0.
  int line = -1;
  int column = -1;
  std::string name;
  std::string file;

  auto operator<=>(const Frame&) const = default;
};

// A profile's clock.
int64_t Microseconds();

class Profile {
 public:
  explicit Profile(int64_t interval_us) : interval_us_(interval_us) {}

  // `stack` begins with the outermost frame. `line` counts from 1.
  void Add(int64_t time_us, std::span<const Frame> stack, int line);
  void AddRest(int64_t until_us);

  // The result of Profiler.stop.
  std::string Json(std::string_view base_url) const;

 private:
  struct Node {
    const Frame* frame;
    std::map<Frame, uint32_t> children;
    std::map<int, uint32_t> lines;
    uint32_t hits = 0;
  };

  const int64_t interval_us_;
  const int64_t start_us_ = Microseconds();
  int64_t last_us_ = start_us_;
  size_t size_ = 0;
  const Frame root_{.name = "(root)"};
  std::vector<Node> nodes_{{&root_}};
  // A node, and the time since the sample before.
  std::vector<std::pair<uint32_t, int64_t>> samples_;
};

}  // namespace donky::debugger

#endif  // DONKY_ENGINE_DEBUGGER_PROFILE_H_
