#include "donky-core/monitor/descriptors.h"

#include <algorithm>
#include <cerrno>

namespace donky {
namespace {

// A number below the first wraps round to an index that no table has.
size_t IndexOf(int number) {
  return static_cast<size_t>(number) - Descriptors::kFirst;
}

}  // namespace

int Descriptors::Reserve() {
  const Lock lock(mutex_);
  const auto index = static_cast<size_t>(
      std::ranges::find(slots_, false, &Slot::taken) - slots_.begin());
  if (index == kLimit) return -EMFILE;
  if (index == slots_.size()) slots_.emplace_back();
  slots_[index].taken = true;
  return kFirst + static_cast<int>(index);
}

void Descriptors::Settle(int number, std::shared_ptr<const OpenFile> file) {
  const Lock lock(mutex_);
  Slot& slot = slots_[IndexOf(number)];
  slot.taken = file != nullptr;
  slot.file = std::move(file);
}

std::shared_ptr<const OpenFile> Descriptors::Find(int number) const {
  const Lock lock(mutex_);
  const size_t index = IndexOf(number);
  return index < slots_.size() ? slots_[index].file : nullptr;
}

void Descriptors::Clear() {
  const Lock lock(mutex_);
  slots_.clear();
}

bool Descriptors::Close(int number) {
  // Outlives the lock, because closing a file can be slow.
  Slot closed;
  const Lock lock(mutex_);
  const size_t index = IndexOf(number);
  if (index >= slots_.size() || slots_[index].file == nullptr) return false;
  std::swap(closed, slots_[index]);
  return true;
}

}  // namespace donky
