#include "engine/errors/awaits.h"

#include <algorithm>
#include <utility>
#include <vector>

#include "engine/calls.h"
#include "engine/host.h"
#include "engine/platform.h"
#include "engine/reader.h"
#include "engine/stop.h"

namespace donky {
namespace {

namespace sites = v8::call_sites;

constexpr int kMaxFrames = 200;
constexpr size_t kMaxCandidates = 1024;

// A step of a search is 1,024 objects, and the young ones come first. When many
// calls time out together, the later searches are short.
constexpr double kMaxSteps = 2048;
constexpr double kMinSteps = 64;
constexpr double kStepsPerSecond = 4096;
double steps_owed = 0;
double last_search = 0;

double StepsAllowed() {
  const double now = Seconds();
  const double repaid =
      (now - std::exchange(last_search, now)) * kStepsPerSecond;
  steps_owed = std::clamp(steps_owed - repaid, 0.0, kMaxSteps - kMinSteps);
  return kMaxSteps - steps_owed;
}

// The best of the promises that it is offered: one that leads to the call's
// result, and then one with many frames.
class Choice {
 public:
  Choice(CallId call, int limit)
      : goal_(ResultOf(call)), frames_(sites::NewList(limit)) {}

  void Offer(const HostPromise& offered) {
    const auto [count, reached_goal] =
        sites::FillFromPromise(frames_, offered.promise, goal_);
    const Rank rank{reached_goal, count};
    if ((count == 0 && offered.caller.IsEmpty()) || rank <= rank_) return;
    best_ = offered;
    rank_ = rank;
  }

  bool reaches_goal() const { return rank_.first; }

  sites::List Frames() const {
    if (rank_.second <= 0) return best_.caller;
    sites::FillFromPromise(frames_, best_.promise, {});
    return frames_;
  }

 private:
  using Rank = std::pair<bool, int>;

  v8::Local<v8::Promise> goal_;
  sites::List frames_;
  HostPromise best_;
  Rank rank_{false, -1};
};

// Nothing leads from a timer or a lock to its promise, so this finds in the
// heap those that the call's code awaits. See turn.cc for what a claim is.
void OfferAwaited(CallId call, Choice* choice) {
  v8::Isolate* isolate = v8::Isolate::GetCurrent();
  const auto is_call = [call](Value claim) {
    double number = 0;
    return Is(claim, &number) && number == static_cast<double>(call);
  };
  std::vector<std::pair<v8::Global<v8::Promise>, v8::Global<v8::Value>>> found;
  const double allowed = StepsAllowed();
  double steps = 0;
  sites::ForEachAwaited(
      [&](v8::Local<v8::Promise> promise, v8::Local<v8::Data> data) {
        const Value claim = ValueOf(data);
        if (found.size() < kMaxCandidates &&
            (claim->IsArray() || is_call(claim)))
          found.emplace_back(v8::Global<v8::Promise>(isolate, promise),
                             v8::Global<v8::Value>(isolate, claim));
      },
      [&] {
        return ++steps < allowed && found.size() < kMaxCandidates &&
               !Stopping();
      });
  steps_owed += steps;
  for (const auto& [promise, claim] : found) {
    v8::Local<v8::Array> pair;
    if (!Is(claim.Get(isolate), &pair) || is_call(ElementOf(pair, 0)))
      choice->Offer({promise.Get(isolate)});
  }
}

}  // namespace

sites::List CallerFrame() {
  // A built-in such as `map` may be in between.
  for (const int capacity : {1, 4}) {
    const sites::List frames = sites::NewList(capacity);
    if (sites::FillFromStack(frames).script_frames > 0) return frames;
  }
  return {};
}

void PlaceRejection(const HostPromise& rejected, Value error) {
  const int limit = std::min(sites::Limit(), kMaxFrames);
  v8::Local<v8::Object> object;
  if (limit == 0 || !error->IsNativeError() || !Is(error, &object)) return;
  sites::List frames = sites::NewList(limit);
  if (sites::FillFromPromise(frames, rejected.promise, {}).script_frames == 0)
    frames = rejected.caller;
  if (!frames.IsEmpty()) sites::SetStack(object, frames);
}

sites::List WaitingFrames(CallId call, int limit) {
  Choice choice(call, limit);
  for (const HostPromise& each : HostPromisesOf(call, kMaxCandidates))
    choice.Offer(each);
  if (!choice.reaches_goal() && AwaitsResult(call)) OfferAwaited(call, &choice);
  return choice.Frames();
}

}  // namespace donky
