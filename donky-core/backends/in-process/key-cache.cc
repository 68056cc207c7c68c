#include "donky-core/backends/in-process/key-cache.h"

namespace donky {

bool KeyCache::EnterSlowly(Client* client, Nanos* waited) {
  const Nanos start = Now();
  Lock lock(mutex_);
  CollectUsers();
  policy_.Enqueue(client);
  const bool resident = client->state == State::kResident;
  const bool admitted = resident || AwaitSlot(client, lock);
  if (admitted) {
    policy_.Admit(client);
  } else {
    policy_.Dequeue(client);
  }
  if (!resident) WakeNext();
  ReleaseUsers();
  *waited += Now() - start;
  return admitted;
}

// Only the thread whose turn it is acts. It looks again each millisecond,
// because the policy's answers change with time.
bool KeyCache::AwaitSlot(Client* client, Lock& lock) {
  for (;; CollectUsers()) {
    if (policy_.Next() != client) {
      WakeNext();
      lock.Wait(client->changed_);
      continue;
    }
    if (client->resident() && !client->too_heavy_) return true;
    if (client->resident()) {
      client->Preempt();
      lock.WaitFor(client->changed_, kMillisecond);
      continue;
    }
    if (!policy_.AnyIs(State::kChanging) && policy_.Fits(*client)) {
      const bool alone = policy_.holders().empty();
      if (TakeSlot(client)) return true;
      if (alone) return false;
      if (policy_.Next() != client) continue;
    }
    auto* victim = static_cast<Client*>(policy_.Victim());
    if (victim != nullptr && victim->users == 0) {
      victim->evictions++;
      Evict(victim);
      continue;
    }
    if (victim != nullptr) {
      policy_.SetState(victim, State::kLeaving);
      victim->Preempt();
    }
    lock.WaitFor(client->changed_, kMillisecond);
  }
}

bool KeyCache::EnterIfResident(Client* client) {
  if (client->AddUsersWithoutLock(1)) return true;
  const Lock lock(mutex_);
  CollectUsers();
  const bool resident = client->resident();
  if (resident) client->users++;
  ReleaseUsers();
  return resident;
}

void KeyCache::LeaveSlowly(Client* client) {
  const Lock lock(mutex_);
  CollectUsers();
  policy_.Leave(client);
  if ((client->sealed_ || client->too_heavy_) && client->users == 0) {
    Evict(client);
  }
  ReleaseUsers();
}

void KeyCache::Reweigh(Client* client, size_t weight) {
  if (weight == client->weight) return;
  const Lock lock(mutex_);
  if (policy_.SetWeight(client, weight)) return;
  client->too_heavy_ = true;
  if (!client->resident()) return;
  CollectUsers();
  if (client->users == 0) {
    Evict(client);
  } else {
    policy_.SetState(client, State::kLeaving);
    client->Preempt();
  }
  ReleaseUsers();
}

void KeyCache::Forgive(Client* client) {
  const Lock lock(mutex_);
  client->charge = 0;
}

void KeyCache::Seal(Client* client) {
  Lock lock(mutex_);
  while (client->state == State::kChanging) lock.Wait(client->changed_);
  CollectUsers();
  client->sealed_ = true;
  if (client->state != State::kStashed && client->users == 0) Evict(client);
  ReleaseUsers();
}

void KeyCache::CollectUsers() {
  for (KeyPolicy::Entry* holder : policy_.holders()) {
    const int users = static_cast<Client*>(holder)->unlocked_users_.exchange(
        Client::kNeedsLock);
    if (users != Client::kNeedsLock) holder->users = users;
  }
  policy_.Advance(Now());
}

void KeyCache::ReleaseUsers() {
  if (policy_.Victim() != nullptr) WakeNext();
  if (policy_.Next() != nullptr) return;
  for (KeyPolicy::Entry* holder : policy_.holders()) {
    auto* client = static_cast<Client*>(holder);
    if (client->state == State::kResident && !client->sealed_ &&
        !client->too_heavy_) {
      client->unlocked_users_ = client->users;
    }
  }
}

void KeyCache::WakeNext() {
  if (auto* next = static_cast<Client*>(policy_.Next())) {
    next->changed_.notify_all();
  }
}

bool KeyCache::TakeSlot(Client* client) {
  policy_.SetState(client, State::kChanging);
  mutex_.unlock();
  const bool taken = client->TakeKeys();
  mutex_.lock();
  CollectUsers();
  if (!taken) policy_.SetState(client, State::kStashed);
  client->changed_.notify_all();
  return taken;
}

void KeyCache::Evict(Client* client) {
  policy_.SetState(client, State::kChanging);
  mutex_.unlock();
  client->Stash();
  mutex_.lock();
  CollectUsers();
  policy_.SetState(client, State::kStashed);
  client->too_heavy_ = false;
  client->changed_.notify_all();
  WakeNext();
}

}  // namespace donky
