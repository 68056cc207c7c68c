// A domain's keys, and their places in DKRU.
//
//   slot 0        its own key
//   slots 1 to 3  the keys of the regions that it touched last
//   slot 3        or else its code key, with writes disabled while it is closed
//
// It keeps every key until it ends, so no slot can come to hold a stranger's.
#ifndef DONKY_BACKENDS_RISCV_KEYRING_H_
#define DONKY_BACKENDS_RISCV_KEYRING_H_

#include <map>
#include <vector>

#include "donky-core/monitor/base.h"
#include "donky-core/monitor/mutex.h"

namespace donky::riscv {

class Keyring : Immovable {
 public:
  explicit Keyring(bool with_code_key);
  // Frees the keys, so no page may have any of them.
  ~Keyring();
  // Keeps them from ever being freed.
  void Abandon() { abandoned_ = true; }

  // False if there were too few keys.
  bool complete() const { return own_ > 0 && code_ > 0; }
  // The key for the domain's own pages.
  int KeyFor(int prot) const;
  // The slots of a new context.
  uint64_t FirstSlots() const;
  // The bit of DKRU that closes the code key, or 0 if there is no such key.
  uint64_t CodeLock() const;

  // The key for a view of a region. Views share keys when those are scarce.
  int KeyOfView(Range range);
  void ForgetViews(Range range);

  // Puts the key of the view at `address` into the slot that was filled longest
  // ago. Returns false if there is no such view, or its key is there already.
  bool Load(uintptr_t address, uint64_t* dkru);

 private:
  struct View {
    uintptr_t begin;
    int key;
  };

  bool has_code_key() const { return code_ != own_; }

  const int own_;
  const int code_;
  bool abandoned_ = false;
  Mutex mutex_;
  std::vector<int> keys_ GUARDED_BY(mutex_);
  // By their ends.
  std::map<uintptr_t, View> views_ GUARDED_BY(mutex_);
};

}  // namespace donky::riscv

#endif  // DONKY_BACKENDS_RISCV_KEYRING_H_
