#include "donky-core/backends/in-process/seating.h"

#include <algorithm>
#include <chrono>

namespace donky {

bool Seating::Acquire(Guest* guest, Nanos* waited) {
  std::unique_lock lock(mutex_);
  const uint64_t ticket = next_ticket_++;
  if (ticket != serving_ || !guest->seated_) {
    const Nanos start = Now();
    changed_.wait(lock, [&] { return ticket == serving_; });
    const auto settled = [&] {
      return guest->seated_ || TrySeat(guest) || seated_.empty();
    };
    while (!changed_.wait_for(lock, std::chrono::nanoseconds(kTimeSlice),
                              settled)) {
      Oldest(true)->Preempt();
    }
    *waited += Now() - start;
  }
  if (guest->seated_ && guest->busy_++ == 0) guest->last_used_ = ticket;
  if (++serving_ != next_ticket_) changed_.notify_all();
  return guest->seated_;
}

bool Seating::Hold(Guest* guest) {
  const std::scoped_lock lock(mutex_);
  if (guest->seated_) guest->busy_++;
  return guest->seated_;
}

void Seating::Release(Guest* guest) {
  const std::scoped_lock lock(mutex_);
  if (--guest->busy_ != 0) return;
  if (guest->sealed) Unseat(guest);
  if (serving_ != next_ticket_) changed_.notify_all();
}

void Seating::Remove(Guest* guest) {
  const std::scoped_lock lock(mutex_);
  if (guest->seated_) Unseat(guest);
  changed_.notify_all();
}

bool Seating::TrySeat(Guest* guest) {
  for (;;) {
    if ((seated_.empty() || weight_ + guest->weight_ <= max_weight_) &&
        OpenSeats(guest)) {
      guest->seated_ = true;
      seated_.push_back(guest);
      weight_ += guest->weight_;
      return true;
    }
    Guest* victim = Victim(*guest);
    if (victim == nullptr) return false;
    victim->evictions++;
    Unseat(victim);
  }
}

bool Seating::OpenSeats(Guest* guest) {
  const std::optional<int> seat = seats_->Open(guest->seat_);
  if (!seat) return false;
  if (guest->paired) {
    const std::optional<int> second = seats_->Open(std::nullopt);
    if (!second) {
      seats_->Close(*seat);
      return false;
    }
    guest->second_seat_ = *second;
  }
  guest->seat_ = seat;
  return true;
}

// The least recently used of the busy guests or of the idle ones, and pinned
// only if they all are.
Seating::Guest* Seating::Oldest(bool busy) const {
  const auto rank = [](const Guest* guest) {
    return std::pair(guest->pinned.load(), guest->last_used_);
  };
  Guest* oldest = nullptr;
  for (Guest* guest : seated_) {
    if ((guest->busy_ != 0) != busy) continue;
    if (oldest == nullptr || rank(guest) < rank(oldest)) oldest = guest;
  }
  return oldest;
}

// The newcomer gets its last seat back, if that is held by one of the older
// half.
Seating::Guest* Seating::Victim(const Guest& newcomer) const {
  for (Guest* holder : seated_) {
    if (holder->seat_ != newcomer.seat_ || holder->busy_ != 0 ||
        holder->pinned) {
      continue;
    }
    const auto older = std::ranges::count_if(seated_, [&](const Guest* other) {
      return other->last_used_ < holder->last_used_;
    });
    if (static_cast<size_t>(older) < seated_.size() / 2) return holder;
  }
  return Oldest(false);
}

void Seating::Unseat(Guest* guest) {
  guest->Stash();
  seats_->Close(guest->seat());
  if (guest->paired) seats_->Close(guest->second_seat_);
  guest->seated_ = false;
  std::erase(seated_, guest);
  weight_ -= guest->weight_;
}

}  // namespace donky
