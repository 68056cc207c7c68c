#include "donky-core/backends/riscv/keyring.h"

#include <sys/syscall.h>

#include <algorithm>

namespace donky::riscv {
namespace {

// So that one domain cannot take them all.
constexpr size_t kMaxViewKeys = 8;

constexpr int kSlotBits = 11;
constexpr uint64_t kSlotMask = (1 << kSlotBits) - 1;
constexpr uint64_t kLazySlots = ((uint64_t{1} << 3 * kSlotBits) - 1)
                                << kSlotBits;

}  // namespace

Keyring::~Keyring() {
  for (const int key : keys_) syscall(SYS_pkey_free, key);
  syscall(SYS_pkey_free, own_);
}

int Keyring::KeyOfView(Range range) {
  const Lock lock(mutex_);
  if (const auto known = views_.find(range.end); known != views_.end()) {
    return known->second.key;
  }
  if (keys_.size() <= views_.size() && keys_.size() < kMaxViewKeys) {
    const auto key = static_cast<int>(syscall(SYS_pkey_alloc, 0, 0));
    if (key > 0) keys_.push_back(key);
  }
  const int key = keys_.empty() ? own_ : keys_[views_.size() % keys_.size()];
  views_[range.end] = {range.begin, key};
  return key;
}

void Keyring::ForgetViews(Range range) {
  const Lock lock(mutex_);
  views_.erase(views_.upper_bound(range.begin), views_.upper_bound(range.end));
}

bool Keyring::Load(uintptr_t address, uint64_t* dkru) {
  const Lock lock(mutex_);
  const auto view = views_.upper_bound(address);
  if (view == views_.end() || address < view->second.begin) return false;
  const auto key = static_cast<uint64_t>(view->second.key);
  for (int slot = 0; slot < 4; ++slot) {
    if ((*dkru >> slot * kSlotBits & kSlotMask) == key) return false;
  }
  const uint64_t older = (*dkru & kLazySlots) << kSlotBits & kLazySlots;
  *dkru = (*dkru & ~kLazySlots) | older | key << kSlotBits;
  return true;
}

}  // namespace donky::riscv
