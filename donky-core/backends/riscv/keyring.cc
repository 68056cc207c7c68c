#include "donky-core/backends/riscv/keyring.h"

#include <sys/mman.h>
#include <sys/syscall.h>

#include <algorithm>

namespace donky::riscv {
namespace {

// So that one domain cannot take them all.
constexpr size_t kMaxViewKeys = 8;

constexpr int kSlotBits = 11;
constexpr uint64_t kSlotMask = (1 << kSlotBits) - 1;
constexpr uint64_t kWriteDisable = 1 << 10;
constexpr int kCodeSlot = 3;

int AllocateKey() { return static_cast<int>(syscall(SYS_pkey_alloc, 0, 0)); }

void FreeKey(int key) {
  if (key > 0) syscall(SYS_pkey_free, key);
}

}  // namespace

Keyring::Keyring(bool with_code_key)
    : own_(AllocateKey()), code_(with_code_key ? AllocateKey() : own_) {}

Keyring::~Keyring() {
  if (abandoned_) return;
  for (const int key : keys_) FreeKey(key);
  if (has_code_key()) FreeKey(code_);
  FreeKey(own_);
}

int Keyring::KeyFor(int prot) const {
  return prot == (PROT_READ | PROT_WRITE | PROT_EXEC) ? code_ : own_;
}

uint64_t Keyring::FirstSlots() const {
  const auto code = static_cast<uint64_t>(has_code_key() ? code_ : 0);
  return static_cast<uint64_t>(own_) | code << kCodeSlot * kSlotBits |
         CodeLock();
}

uint64_t Keyring::CodeLock() const {
  return has_code_key() ? kWriteDisable << kCodeSlot * kSlotBits : 0;
}

int Keyring::KeyOfView(Range range) {
  const Lock lock(mutex_);
  if (const auto known = views_.find(range.end); known != views_.end()) {
    return known->second.key;
  }
  // With only two slots left, a loop over three views would trap at each step.
  const size_t most = has_code_key() ? kCodeSlot - 1 : kMaxViewKeys;
  if (keys_.size() <= views_.size() && keys_.size() < most) {
    if (const int key = AllocateKey(); key > 0) keys_.push_back(key);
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
  const int count = has_code_key() ? 2 : 3;
  const uint64_t slots = ((uint64_t{1} << count * kSlotBits) - 1) << kSlotBits;
  const uint64_t older = (*dkru & slots) << kSlotBits & slots;
  *dkru = (*dkru & ~slots) | older | key << kSlotBits;
  return true;
}

}  // namespace donky::riscv
