// Signals for a tenant that is being debugged. src/inspector/signals.ts has the
// types of these functions.
#include "donky-core/monitor/mutex.h"
#include "node-addon/binding/binding.h"
#include "node-addon/binding/watcher.h"
#include "protocol/inspector.h"

namespace donky {
namespace {

// Asks a domain for samples, from the watcher's thread.
class Ticker final : public Watched,
                     public std::enable_shared_from_this<Ticker> {
 public:
  Ticker(donky_id domain, Clock::duration interval)
      : domain_(domain), interval_(interval) {}

  void Check() override {
    const Lock lock(mutex_);
    if (stopped_) return;
    const Time now = Clock::now();
    const Time last = alarm_;
    if (now >= last) {
      stopped_ =
          !donky_domain_signal(domain_, protocol::kSampleSignal, nullptr);
      alarm_ = last + interval_ > now ? last + interval_ : now + interval_;
    }
    watcher::MoveAlarm(this, weak_from_this(), last, alarm_);
  }

  // Its last alarm does nothing.
  void Stop() {
    const Lock lock(mutex_);
    stopped_ = true;
  }

 private:
  const donky_id domain_;
  const Clock::duration interval_;
  Mutex mutex_;
  Time alarm_ GUARDED_BY(mutex_) = Clock::now() + interval_;
  bool stopped_ GUARDED_BY(mutex_) = false;
};

using Handle = std::shared_ptr<Ticker>;

void Delete(const Handle* ticker) { delete ticker; }

napi_value StartTicker(napi_env env, donky_id domain, int64_t microseconds) {
  auto* ticker = new Handle(std::make_shared<Ticker>(
      domain, std::chrono::microseconds(microseconds)));
  (*ticker)->Check();
  return FromHandle<Delete>(env, ticker, {});
}

void StopTicker(const Handle* ticker) { (*ticker)->Stop(); }

void SignalCommand(donky_id domain) {
  donky_domain_signal(domain, protocol::kCommandSignal, nullptr);
}

}  // namespace

void ExportInspector(napi_env env, napi_value exports) {
  const napi_property_descriptor functions[] = {
      {.utf8name = "signalCommand", .method = Bind<SignalCommand>},
      {.utf8name = "startTicker", .method = Bind<StartTicker>},
      {.utf8name = "stopTicker", .method = Bind<StopTicker>},
  };
  napi_define_properties(env, exports, std::size(functions), functions);
}

}  // namespace donky
