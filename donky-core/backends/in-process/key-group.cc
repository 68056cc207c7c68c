#include "donky-core/backends/in-process/key-group.h"

#include <sys/mman.h>

#include <map>

#include "donky-core/backends/in-process/host-thread.h"

namespace donky {
namespace {

struct Names {
  Mutex mutex;
  std::map<std::string, std::weak_ptr<KeyGroup>> groups GUARDED_BY(mutex);
};

// Never destroyed, because other threads may be using it at exit.
Names& AllNames() {
  static auto& names = *new Names;
  return names;
}

}  // namespace

KeyCache* KeyGroup::Cache() {
  static auto* const cache = new KeyCache(SIZE_MAX);
  return cache;
}

std::shared_ptr<KeyGroup> KeyGroup::Join(const std::string& name,
                                         bool code_key) {
  if (name.empty()) return std::make_shared<KeyGroup>(name, code_key);
  Names& names = AllNames();
  const Lock lock(names.mutex);
  std::shared_ptr<KeyGroup> group = names.groups[name].lock();
  if (group == nullptr) {
    names.groups[name] = group = std::make_shared<KeyGroup>(name, true);
  }
  return group;
}

KeyGroup::~KeyGroup() {
  cache_->Seal(this);
  if (name_.empty()) return;
  Names& names = AllNames();
  const Lock lock(names.mutex);
  // A new group may have the name by now.
  if (names.groups[name_].expired()) names.groups.erase(name_);
}

void KeyGroup::Add(Member* member) {
  const Lock lock(mutex_);
  if (std::ranges::count(open_, member) == 0) open_.push_back(member);
}

void KeyGroup::Remove(Member* member) {
  const Lock lock(mutex_);
  std::erase(open_, member);
}

void KeyGroup::Pin(bool pin) {
  const Lock lock(mutex_);
  pins_ += pin ? 1 : -1;
  pinned = pins_ != 0;
}

// Keys come from the kernel as they are needed and go back to it, so the host
// can have those that no domain is using.
bool KeyGroup::TakeKeys() {
  key_ = pkey_alloc(0, PKEY_DISABLE_ACCESS);
  code_key_ = has_code_key_ ? pkey_alloc(0, PKEY_DISABLE_ACCESS) : key_;
  if (key_ >= 0 && code_key_ >= 0 && PublicKey() >= 0) return true;
  FreeKeys();
  return false;
}

void KeyGroup::FreeKeys() const {
  if (key_ >= 0) pkey_free(key_);
  if (code_key_ >= 0 && has_code_key_) pkey_free(code_key_);
}

void KeyGroup::Stash() {
  const Lock lock(mutex_);
  for (Member* member : open_) member->Close();
  open_.clear();
  FreeKeys();
}

// It must not wait under the cache's lock. The cache asks again.
void KeyGroup::Preempt() {
  if (!mutex_.TryLock()) return;
  const Lock lock(mutex_, std::adopt_lock);
  for (Member* member : open_) member->Preempt();
}

}  // namespace donky
