#include "donky-core/monitor/spare-arenas.h"

#include <pthread.h>

#include <list>

#include "donky-core/monitor/quota.h"
#include "donky-core/monitor/registry.h"

namespace donky {
namespace {

constexpr size_t kMaxArenas = 16;
constexpr Nanos kMaxWait = 3 * kSecond;
// Only mapping an arena afresh is sure to free its page tables.
constexpr uint64_t kUsesPerMapping = 64;

enum class State : uint8_t {
  kWanted,
  kLent,
  kDirty,
  kRewinding,
  kClean,
  kStandby
};

// Its arena is not reused, or a host that has gone quiet would keep it for
// ever.
void EndStandby(const std::shared_ptr<Domain>& standby) {
  if (standby != nullptr)
    Registry::Get().End(standby.get(), {.code = DONKY_LIMIT});
}

bool RewindArena(const SpareArena& spare, bool kept) {
  const ArenaImage& image = *spare.image;
  if (std::unique_ptr<Backend>& parked = spare.arena->parked) {
    if (kept && parked->Rewind(image)) return true;
    kept = kept && parked->Keep();
    parked = nullptr;
  }
  return image.kind.type->rewind(image, kept);
}

struct Entry {
  void Become(State next) {
    state = next;
    since = Now();
  }

  DomainKind kind;
  SpareArena spare;
  State state = State::kWanted;
  Nanos since = Now();
  Nanos made = since;
  uint64_t uses = 0;
  bool kept = false;
  bool wants_standby = false;
  // In an entry of its own. That of its arena is lent.
  std::shared_ptr<Domain> standby;
};

class Pool {
 public:
  // Never destroyed, because other threads may be using it at exit.
  static Pool& Get() {
    static auto& pool = *new Pool;
    return pool;
  }

  SpareArena Take(const DomainKind& kind, bool* should_make);
  std::shared_ptr<Domain> TakeStandby(const DomainKind& kind);
  void Add(Entry entry) EXCLUDES(mutex_);
  bool Return(ReturnedArena* returned);
  void FreeAll();

 private:
  using Entries = std::list<Entry>;

  Entries::iterator Find(const DomainKind& kind, State state) REQUIRES(mutex_) {
    return std::ranges::find_if(entries_, [&](const Entry& entry) {
      return entry.state == state && entry.kind == kind;
    });
  }
  // These give up the lock for a while.
  void Rewind(Entries::iterator entry) REQUIRES(mutex_);
  void Erase(Entries::iterator first, Entries::iterator past) REQUIRES(mutex_);
  void StartStandby(DomainKind kind) REQUIRES(mutex_);
  void Run();

  // Each has about a dozen mappings, out of those that are left to the host.
  const size_t max_entries_ = std::min(kMaxArenas, MaxMapCount() / 2048);
  Mutex mutex_;
  std::condition_variable returned_;
  std::condition_variable rewound_;
  // The one that came back last is first, so that any surplus grows old.
  Entries entries_ GUARDED_BY(mutex_);
  // How many arenas are being rewound or freed, or given a standby.
  int changing_ GUARDED_BY(mutex_) = 0;
  bool has_thread_ GUARDED_BY(mutex_) = false;
};

// A host that disposes of one domain and at once makes the next needs a second
// arena, to use while the first is rewound.
SpareArena Pool::Take(const DomainKind& kind, bool* should_make) {
  Lock lock(mutex_);
  for (;;) {
    if (const auto clean = Find(kind, State::kClean); clean != entries_.end()) {
      clean->Become(State::kLent);
      return {std::move(clean->spare.arena), clean->spare.image};
    }
    const auto coming = std::ranges::count_if(entries_, [&](const Entry& one) {
      return one.kind == kind &&
             (one.state == State::kDirty || one.state == State::kRewinding);
    });
    if (should_make != nullptr && coming < 2) {
      const auto wanted = Find(kind, State::kWanted);
      *should_make = wanted != entries_.end() ||
                     (coming == 1 && entries_.size() < max_entries_);
      if (wanted != entries_.end()) entries_.erase(wanted);
      if (*should_make) return {};
    }
    if (coming == 0) return {};
    if (const auto dirty = Find(kind, State::kDirty); dirty != entries_.end()) {
      Rewind(dirty);
    } else {
      lock.Wait(rewound_);
    }
  }
}

std::shared_ptr<Domain> Pool::TakeStandby(const DomainKind& kind) {
  const Lock lock(mutex_);
  const auto entry = Find(kind, State::kStandby);
  if (entry == entries_.end()) return nullptr;
  std::shared_ptr<Domain> standby = std::move(entry->standby);
  entries_.erase(entry);
  return standby;
}

void Pool::Add(Entry entry) {
  const auto run = [](void* /*unused*/) -> void* {
    pthread_setname_np(pthread_self(), "donky-rewind");
    Get().Run();
    return nullptr;
  };
  const Lock lock(mutex_);
  if (entries_.size() >= max_entries_) return;
  has_thread_ = has_thread_ || StartQuietThread(run, nullptr) == 0;
  if (has_thread_) entries_.push_front(std::move(entry));
}

// Returns whether it has taken the arena.
bool Pool::Return(ReturnedArena* returned) {
  SpareArena* spare = &returned->spare;
  if (spare->image == nullptr) return false;
  Lock lock(mutex_);
  const auto entry = std::ranges::find_if(entries_, [&](const Entry& one) {
    return one.spare.image == spare->image;
  });
  if (entry == entries_.end()) return false;
  if (spare->arena == nullptr || Now() - entry->made > kImageLifetime) {
    entries_.erase(entry);
    return false;
  }
  entry->spare.arena = std::move(spare->arena);
  entry->wants_standby = returned->wants_standby;
  entry->kept = returned->kept && ++entry->uses % kUsesPerMapping != 0;
  entry->Become(State::kDirty);
  entries_.splice(entries_.begin(), entries_, entry);
  lock.unlock();
  returned_.notify_one();
  return true;
}

void Pool::FreeAll() {
  Lock lock(mutex_);
  while (changing_ != 0) lock.Wait(rewound_);
  Erase(entries_.begin(), entries_.end());
}

void Pool::Rewind(Entries::iterator entry) {
  entry->Become(State::kRewinding);
  changing_++;
  mutex_.unlock();
  const bool done = RewindArena(entry->spare, entry->kept);
  mutex_.lock();
  changing_--;
  entry->Become(State::kClean);
  if (!done) Erase(entry, std::next(entry));
  rewound_.notify_all();
}

void Pool::Erase(Entries::iterator first, Entries::iterator past) {
  Entries gone;
  gone.splice(gone.end(), entries_, first, past);
  changing_++;
  mutex_.unlock();
  for (const Entry& entry : gone) EndStandby(entry.standby);
  gone.clear();
  mutex_.lock();
  changing_--;
  rewound_.notify_all();
}

// It takes a clean arena, as any start does.
void Pool::StartStandby(DomainKind kind) {
  changing_++;
  mutex_.unlock();
  donky_error error;
  DomainConfig config = DomainConfig::Plain(kind);
  config.options.base_image = true;
  std::shared_ptr<Domain> standby =
      Registry::Get().Create(nullptr, std::move(config), nullptr, 0, &error);
  mutex_.lock();
  changing_--;
  if (standby != nullptr) {
    entries_.push_front({.kind = std::move(kind),
                         .state = State::kStandby,
                         .standby = std::move(standby)});
  }
  rewound_.notify_all();
}

void Pool::Run() {
  const auto lacks_standby = [this](const Entry& entry) REQUIRES(mutex_) {
    return entry.state == State::kClean && entry.wants_standby &&
           Find(entry.kind, State::kStandby) == entries_.end();
  };
  Lock lock(mutex_);
  while (!entries_.empty()) {
    const auto dirty =
        std::ranges::find(entries_, State::kDirty, &Entry::state);
    const auto unused = std::ranges::find_if(entries_, lacks_standby);
    const auto oldest = std::ranges::min_element(entries_, {}, &Entry::since);
    const Nanos left = oldest->since + kMaxWait - Now();
    if (dirty != entries_.end()) {
      Rewind(dirty);
    } else if (left <= 0 && oldest->state != State::kRewinding) {
      Erase(oldest, std::next(oldest));
    } else if (unused != entries_.end()) {
      unused->wants_standby = false;
      StartStandby(unused->kind);
    } else {
      lock.WaitFor(returned_, std::max(left, kMillisecond));
    }
  }
  has_thread_ = false;
}

}  // namespace

SpareArena TakeSpareArena(const DomainKind& kind, bool* should_make) {
  return Pool::Get().Take(kind, should_make);
}

void AddSpareArena(std::shared_ptr<const ArenaImage> image) {
  Pool::Get().Add({image->kind, {.image = std::move(image)}, State::kLent});
}

std::shared_ptr<Domain> TakeStandby(const DomainKind& kind) {
  return Pool::Get().TakeStandby(kind);
}

void ReturnArena(ReturnedArena returned) {
  if (!Pool::Get().Return(&returned) && returned.spare.arena != nullptr &&
      returned.lifetime < kMaxWait) {
    Pool::Get().Add({returned.kind});
  }
}

void FreeSpareArenas() { Pool::Get().FreeAll(); }

}  // namespace donky
