#include "donky-core/backends/in-process/key-policy.h"

#include <algorithm>
#include <tuple>

namespace donky {

void KeyPolicy::Advance(Nanos now) {
  if (!queue_.empty()) {
    Nanos least = std::ranges::min(queue_, {}, &Entry::charge)->charge;
    for (Entry* holder : holders_) {
      const Nanos until =
          holder->users != 0 ? now : holder->left_at + kMaxAbsence;
      if (until <= now_) continue;
      holder->charge = std::max(holder->charge, floor_ - kMaxCredit);
      holder->charge += std::min(now, until) - now_;
      least = std::min(least, holder->charge);
    }
    floor_ = std::max(floor_, least);
  }
  now_ = now;
}

void KeyPolicy::Enqueue(Entry* entry) {
  entry->charge =
      std::clamp(entry->charge, floor_ - kMaxCredit, floor_ + kMaxDebt);
  if (queue_.empty()) first_since_ = now_;
  queue_.push_back(entry);
}

void KeyPolicy::Dequeue(Entry* entry) {
  if (queue_.front() == entry) first_since_ = now_;
  first_passed_over_ = queue_.front() != entry &&
                       (first_passed_over_ || entry->state != State::kResident);
  queue_.erase(std::ranges::find(queue_, entry));
}

KeyPolicy::Entry* KeyPolicy::Next() const {
  if (queue_.empty()) return nullptr;
  return std::ranges::min(queue_, {}, [this](const Entry* entry) {
    return std::tuple(entry->state != State::kResident,
                      !(first_passed_over_ && IsOverdue(entry)), entry->charge);
  });
}

void KeyPolicy::Admit(Entry* entry) {
  if (entry->state != State::kResident && IsOverdue(entry)) {
    entry->safe_until = now_ + kTimeSlice;
  }
  Dequeue(entry);
  SetState(entry, State::kResident);
  entry->users++;
}

void KeyPolicy::Leave(Entry* entry) const {
  entry->users--;
  if (!queue_.empty()) entry->left_at = now_;
}

KeyPolicy::Entry* KeyPolicy::Victim() const {
  const Entry* next = Next();
  if (next == nullptr || holders_.empty() || AnyIs(State::kChanging)) {
    return nullptr;
  }
  Entry* leaving = Find(State::kLeaving);
  if (leaving != nullptr && leaving->users == 0) return leaving;
  const Nanos margin = next->preempted ? -kTimeSlice : kTimeSlice / 2;
  const Nanos absence = next->preempted ? kMaxDelay : kMaxAbsence;
  const auto keeps_slot = [&](const Entry* holder) {
    return holder->users != 0 || (now_ - holder->left_at < absence &&
                                  holder->charge + margin <= next->charge);
  };
  Entry* idle = std::ranges::min(holders_, {}, [&](const Entry* holder) {
    return std::tuple(keeps_slot(holder), holder->pinned.load(),
                      holder->last_used.load());
  });
  if (!keeps_slot(idle)) return idle;
  if (leaving != nullptr) return leaving;
  Entry* most = std::ranges::max(holders_, {}, [this](const Entry* holder) {
    return std::tuple(!holder->pinned, holder->safe_until <= now_,
                      holder->charge);
  });
  const bool due = IsOverdue(next) || most->charge >= next->charge + kTimeSlice;
  return due && most->safe_until <= now_ ? most : nullptr;
}

void KeyPolicy::SetState(Entry* entry, State state) {
  if (entry->state == State::kStashed) {
    holders_.push_back(entry);
    held_weight_ += entry->weight;
  }
  if (state == State::kStashed) {
    std::erase(holders_, entry);
    held_weight_ -= entry->weight;
  }
  if (state == State::kLeaving) entry->preempted = true;
  if (state == State::kResident) entry->preempted = false;
  entry->state = state;
}

bool KeyPolicy::SetWeight(Entry* entry, size_t weight) {
  const size_t before = std::exchange(entry->weight, weight);
  if (entry->state == State::kStashed) return true;
  held_weight_ = held_weight_ - before + weight;
  return weight <= before || holders_.size() == 1 ||
         held_weight_ <= max_weight_;
}

bool KeyPolicy::Fits(const Entry& entry) const {
  return holders_.empty() || held_weight_ + entry.weight <= max_weight_;
}

KeyPolicy::Entry* KeyPolicy::Find(State state) const {
  const auto found = std::ranges::find(holders_, state, &Entry::state);
  return found != holders_.end() ? *found : nullptr;
}

bool KeyPolicy::IsOverdue(const Entry* entry) const {
  return entry == queue_.front() && now_ - first_since_ >= kMaxDelay;
}

}  // namespace donky
