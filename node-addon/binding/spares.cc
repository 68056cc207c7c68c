#include "node-addon/binding/spares.h"

#include <algorithm>
#include <deque>
#include <vector>

#include "node-addon/binding/threads.h"

namespace donky {
namespace {

using namespace std::chrono_literals;

// A series ends, with its spares, after this long with no start.
constexpr std::chrono::nanoseconds kLongestPause = 1s;
// While another spare is ready, a new tenant's first calls get the cores first.
constexpr std::chrono::nanoseconds kHeadStart = 2ms;
// A program that makes only one or two tenants gets no spares.
constexpr int kStartsBeforeSpares = 3;
constexpr int kSparesOfAKind = 2;
constexpr size_t kMostKinds = 4;

bool Rehearse(Channel* channel) {
  constexpr std::chrono::nanoseconds kPatience = 5s;
  const auto piece =
      std::make_unique_for_overwrite<uint8_t[]>(protocol::kDirectPieceSize);
  Channel::Packet packet{{.kind = protocol::kRehearse}, piece.get()};
  donky_error unheard{};
  return channel->Run(&packet, {kPatience.count()}, {}, &unheard);
}

}  // namespace

// A thread for each spare of one kind.
class Spares::Supply {
 public:
  static std::shared_ptr<Supply> Start(const Make& make, bool rehearses) {
    auto supply = std::make_shared<Supply>();
    supply->rehearses_ = rehearses;
    const Lock listing(list_->mutex);
    std::erase_if(list_->supplies, [](auto& each) { return each.expired(); });
    list_->supplies.push_back(supply);
    const auto work = [supply, make] { supply->Work(make); };
    const Lock lock(supply->mutex_);
    while (supply->threads_ < kSparesOfAKind && RunOnThread(work)) {
      supply->threads_++;
    }
    supply->over_ = supply->threads_ == 0;
    return supply;
  }

  // Null once the supply is over.
  std::shared_ptr<Channel> Take() {
    Lock lock(mutex_);
    while (!over_ && ready_.empty()) lock.Wait(made_);
    if (over_) return nullptr;
    std::shared_ptr<Channel> spare = std::move(*ready_.front());
    ready_.pop_front();
    lock.unlock();
    taken_.notify_all();
    return spare;
  }

  void End() {
    Lock lock(mutex_);
    Finish();
    while (threads_ != 0) lock.Wait(made_);
  }

  static void EndAll() {
    const Lock lock(list_->mutex);
    for (const auto& each : list_->supplies) {
      if (const std::shared_ptr<Supply> supply = each.lock()) supply->End();
    }
  }

 private:
  struct List {
    // It is taken before any supply's.
    Mutex mutex;
    std::vector<std::weak_ptr<Supply>> supplies GUARDED_BY(mutex);
  };

  void Work(const Make& make) {
    while (Offer(make)) {
    }
    const Lock lock(mutex_);
    threads_--;
    made_.notify_all();
  }

  // Returns whether another spare is wanted.
  bool Offer(const Make& make) {
    donky_error unheard{};
    // If it is not taken, this destroys it after the lock has gone.
    std::shared_ptr<Channel> spare = make(&unheard);
    if (spare != nullptr && rehearses_ && !Rehearse(spare.get()))
      spare = nullptr;
    Lock lock(mutex_);
    const bool started = spare != nullptr;
    if (started) {
      ready_.push_back(&spare);
      made_.notify_one();
    }
    while (spare != nullptr && !over_ &&
           lock.WaitFor(taken_, kLongestPause.count())) {
    }
    std::erase(ready_, &spare);
    if (!started || spare != nullptr) Finish();
    while (!over_ && !ready_.empty() &&
           lock.WaitFor(taken_, kHeadStart.count())) {
    }
    return !over_;
  }

  void Finish() REQUIRES(mutex_) {
    over_ = true;
    made_.notify_all();
    taken_.notify_all();
  }

  // Never destroyed, since a worker's thread can outlive the process's statics.
  static inline List* const list_ = new List;

  bool rehearses_ = false;
  Mutex mutex_;
  std::condition_variable made_;
  std::condition_variable taken_;
  std::deque<std::shared_ptr<Channel>*> ready_ GUARDED_BY(mutex_);
  int threads_ GUARDED_BY(mutex_) = 0;
  bool over_ GUARDED_BY(mutex_) = false;
};

void Spares::Series::EndSupply() {
  if (supply == nullptr) return;
  std::exchange(supply, nullptr)->End();
  starts = 0;
}

void Spares::EndIf(
    const std::function<bool(const Kind&, const Series&)>& is_over) {
  for (auto each = series_.begin(); each != series_.end();) {
    const bool over = is_over(each->first, each->second);
    if (over) each->second.EndSupply();
    each = over ? series_.erase(each) : std::next(each);
  }
}

Spares::Series* Spares::SeriesOf(const Kind& kind) {
  const Time now = Clock::now();
  EndIf([now](const Kind& /*kind*/, const Series& each) {
    return now - each.last_start > kLongestPause;
  });
  if (series_.size() == kMostKinds && !series_.contains(kind)) {
    // Kinds that come only once must not keep out one that goes on.
    const auto least = std::ranges::min_element(series_, {}, [](auto& each) {
      return std::pair(each.second.starts, each.second.last_start);
    });
    if (least->second.supply != nullptr) return nullptr;
    series_.erase(least);
  }
  Series& series = series_[kind];
  series.last_start = now;
  return &series;
}

std::shared_ptr<Channel> Spares::Take(const Kind& kind, const Make& make,
                                      donky_error* error) {
  Series* series = SeriesOf(kind);
  if (series == nullptr) return make(error);
  if (series->supply != nullptr) {
    std::shared_ptr<Channel> spare = series->supply->Take();
    // Something outside may have killed it while it waited.
    if (spare != nullptr && donky_domain_alive(spare->domain())) return spare;
    series->EndSupply();
  }
  std::shared_ptr<Channel> channel = make(error);
  if (channel != nullptr && ++series->starts == kStartsBeforeSpares) {
    // A clone of a user's snapshot may never compile, and would keep the pages.
    series->supply = Supply::Start(make, kind.snapshot == nullptr);
  }
  return channel;
}

void Spares::End() {
  EndIf([](const Kind& /*kind*/, const Series& /*series*/) { return true; });
}

void Spares::EndClonesOf(const donky_snapshot* snapshot) {
  EndIf([snapshot](const Kind& kind, const Series& /*series*/) {
    return kind.snapshot == snapshot;
  });
}

void Spares::GiveWay() {
  End();
  Supply::EndAll();
}

}  // namespace donky
