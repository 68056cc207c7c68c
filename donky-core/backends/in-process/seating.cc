#include "donky-core/backends/in-process/seating.h"

namespace donky {

Seating::Result Seating::Acquire(Guest* guest, Nanos* waited) {
  std::unique_lock lock(mutex_);
  const uint64_t ticket = next_ticket_++;
  Result result = Result::kStillSeated;
  const auto served = [&] {
    if (ticket != serving_) return false;
    if (guest->seated) return true;
    result = TrySeat(guest) ? Result::kNewlySeated : Result::kNoSeatExists;
    return guest->seated || seated_.empty();
  };
  if (!served()) {
    const Nanos start = Now();
    changed_.wait(lock, served);
    *waited += Now() - start;
  }
  guest->busy = guest->seated;
  guest->last_used = ticket;
  if (++serving_ != next_ticket_) changed_.notify_all();
  return result;
}

void Seating::Release(Guest* guest) {
  const std::scoped_lock lock(mutex_);
  guest->busy = false;
  if (serving_ != next_ticket_) changed_.notify_all();
}

void Seating::Remove(Guest* guest) {
  const std::scoped_lock lock(mutex_);
  if (guest->seated) Evict(guest);
  changed_.notify_all();
}

bool Seating::TrySeat(Guest* guest) {
  for (;;) {
    if (seated_.empty() || weight_ + guest->weight <= max_weight_) {
      if (const std::optional<int> seat = seats_->Open()) {
        guest->seat = *seat;
        guest->seated = true;
        seated_.push_back(guest);
        weight_ += guest->weight;
        return true;
      }
    }
    Guest* oldest = nullptr;
    for (Guest* other : seated_) {
      if (other->busy) continue;
      if (oldest == nullptr || other->last_used < oldest->last_used) {
        oldest = other;
      }
    }
    if (oldest == nullptr) return false;
    Evict(oldest);
  }
}

void Seating::Evict(Guest* guest) {
  seats_->Close(guest->seat, guest->arena);
  guest->seated = false;
  std::erase(seated_, guest);
  weight_ -= guest->weight;
}

}  // namespace donky
