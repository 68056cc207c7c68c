// A domain's keys. Slot 0 of DKRU always holds its own. Each region that it
// attaches has another, which goes into one of the other slots at first touch.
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
  // The caller has allocated `own`.
  explicit Keyring(int own) : own_(own) {}
  // No page may have any of them.
  ~Keyring();

  int own() const { return own_; }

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

  const int own_;
  Mutex mutex_;
  std::vector<int> keys_ GUARDED_BY(mutex_);
  // By their ends.
  std::map<uintptr_t, View> views_ GUARDED_BY(mutex_);
};

}  // namespace donky::riscv

#endif  // DONKY_BACKENDS_RISCV_KEYRING_H_
