// The domains that run with one protection key, and one code key. They hold a
// key slot together, and lose it together. A domain that names no group has one
// to itself.
#ifndef DONKY_BACKENDS_IN_PROCESS_KEY_GROUP_H_
#define DONKY_BACKENDS_IN_PROCESS_KEY_GROUP_H_

#include <memory>
#include <string>

#include "donky-core/backends/in-process/key-cache.h"

namespace donky {

class KeyGroup final : KeyCache::Client {
 public:
  class Member {
   public:
    virtual ~Member() = default;
    // Makes its pages inaccessible. No thread is in it.
    virtual void Close() = 0;
    // As KeyCache::Client::Preempt().
    virtual void Preempt() = 0;
  };

  // A new group for an empty `name`. A named one always has a code key, and
  // lasts for as long as anyone holds it.
  static std::shared_ptr<KeyGroup> Join(const std::string& name, bool code_key);

  KeyGroup(std::string name, bool has_code_key)
      : name_(std::move(name)), has_code_key_(has_code_key) {}
  ~KeyGroup() override;

  // As KeyCache's.
  bool Enter(Nanos* waited) { return cache_->Enter(this, waited); }
  bool EnterIfResident() { return cache_->EnterIfResident(this); }
  void Leave() { cache_->Leave(this); }
  void Forgive() { cache_->Forgive(this); }

  // They hold until Leave(), and are equal if the group has no code key.
  int key() const { return key_; }
  int code_key() const { return code_key_; }

  // A thread that has entered calls this before it gives a member's pages the
  // keys. The member is closed before another group can have them.
  void Add(Member* member) EXCLUDES(mutex_);
  // For a member that has closed itself for good.
  void Remove(Member* member) EXCLUDES(mutex_);
  // The group is pinned while any member is. Calls come in pairs.
  void Pin(bool pin) EXCLUDES(mutex_);

 private:
  static KeyCache* Cache();

  bool TakeKeys() override;
  void Stash() override;
  void Preempt() override;
  void FreeKeys() const;

  KeyCache* const cache_ = Cache();
  const std::string name_;
  const bool has_code_key_;
  // They change only while no thread is in the group.
  int key_ = -1;
  int code_key_ = -1;

  Mutex mutex_;
  std::vector<Member*> open_ GUARDED_BY(mutex_);
  int pins_ GUARDED_BY(mutex_) = 0;
};

}  // namespace donky

#endif  // DONKY_BACKENDS_IN_PROCESS_KEY_GROUP_H_
