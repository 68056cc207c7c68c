#include "engine/debugger/profile.h"

#include <algorithm>
#include <utility>

#include "donky/guest.h"
#include "engine/debugger/relay.h"
#include "engine/debugger/script-url.h"
#include "engine/platform.h"

namespace donky::debugger {
namespace {

void AppendList(std::string* json, const auto& items, auto append) {
  *json += '[';
  for (const auto& item : items) {
    if (json->back() != '[') *json += ',';
    append(item);
  }
  *json += ']';
}

}  // namespace

int64_t Microseconds() { return static_cast<int64_t>(Seconds() * 1e6); }

void Profile::Add(int64_t time_us, std::span<const Frame> stack, int line) {
  // Its text takes a few times as much.
  if (size_ > donky_memory_limit() / 32 || time_us < last_us_) return;
  uint32_t index = 0;
  for (const Frame& frame : stack) {
    const auto [child, added] = nodes_[index].children.try_emplace(
        frame, static_cast<uint32_t>(nodes_.size()));
    index = child->second;
    if (!added) continue;
    nodes_.push_back({&child->first});
    size_ += 256 + frame.name.size() + frame.file.size();
  }
  nodes_[index].hits++;
  if (line > 0) nodes_[index].lines[line]++;
  samples_.emplace_back(index, time_us - std::exchange(last_us_, time_us));
  size_ += sizeof samples_[0];
}

// A signal waits while the engine is at rest, so the rest began long before.
void Profile::AddRest(int64_t until_us) {
  const Frame idle{.name = "(idle)"};
  Add(std::min(last_us_ + interval_us_, until_us), {&idle, 1}, 0);
}

std::string Profile::Json(std::string_view base_url) const {
  using std::to_string;
  std::string json = R"({"profile":{"nodes":)";
  AppendList(&json, nodes_, [&](const Node& node) {
    const Frame& frame = *node.frame;
    json += R"({"id":)" + to_string(&node - nodes_.data() + 1) +
            R"(,"callFrame":{"functionName":)";
    AppendQuoted(&json, frame.name);
    json += R"(,"scriptId":")" + to_string(frame.script) + R"(","url":)";
    AppendQuoted(&json, UrlOf(frame.file, base_url));
    json += R"(,"lineNumber":)" + to_string(frame.line) +
            R"(,"columnNumber":)" + to_string(frame.column) +
            R"(},"hitCount":)" + to_string(node.hits) + R"(,"children":)";
    AppendList(&json, node.children,
               [&](const auto& each) { json += to_string(each.second + 1); });
    json += R"(,"positionTicks":)";
    AppendList(&json, node.lines, [&](const auto& each) {
      json += R"({"line":)" + to_string(each.first) + R"(,"ticks":)" +
              to_string(each.second) + "}";
    });
    json += "}";
  });
  json += R"(,"startTime":)" + to_string(start_us_) + R"(,"endTime":)" +
          to_string(std::max(last_us_, Microseconds())) + R"(,"samples":)";
  AppendList(&json, samples_,
             [&](const auto& each) { json += to_string(each.first + 1); });
  json += R"(,"timeDeltas":)";
  AppendList(&json, samples_,
             [&](const auto& each) { json += to_string(each.second); });
  return json += "}}";
}

}  // namespace donky::debugger
