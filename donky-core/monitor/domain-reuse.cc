// Starting a domain in a spare arena, and giving its arena back. Only the arena
// is reused, with any parked backend. The domain, its contexts and their
// bridges are new.
#include "donky-core/monitor/domain.h"

namespace donky {

DomainConfig DomainConfig::Plain(const DomainKind& kind) {
  return {.type = kind.type,
          .image = kind.image,
          .options = {.memory_limit = kind.memory_limit,
                      .address_space = kind.address_space,
                      .code_key = kind.code_key,
                      .argument = kind.argument,
                      .public_image = kind.public_image}};
}

bool Domain::StartIn(SpareArena spare, uint64_t timeout_ns,
                     donky_error* error) {
  const ArenaImage& image = *spare.image;
  Lock lock(mutex_);
  if (ended_) return FailAs(error, end_reason_);
  arena_ = std::move(spare.arena);
  arena_image_ = spare.image;
  layout_ = image.layout;
  const bool loaded =
      Launch(error, true) && instance_->memory.Assign(image.regions, error);
  Context* context = loaded ? Finish(error) : nullptr;
  lock.unlock();
  return Boot(context, &image.state, timeout_ns, error);
}

void Domain::Adopt(DomainConfig config) {
  const Lock lock(mutex_);
  config_.helper_directory = std::move(config.helper_directory);
  config_.options = config.options;
  created_ = Now();
}

void Domain::BecomeSpare() {
  donky_error error;
  const std::shared_ptr<const Snapshot> snapshot = Save(false, &error);
  const auto image = snapshot ? ArenaImage::From(*snapshot) : nullptr;
  if (image == nullptr) return;
  AddSpareArena(image);
  const Lock lock(mutex_);
  arena_image_ = image;
}

// A domain that did not end in the usual way may have been probing its arena,
// and its attacker should find nothing the same next time.
bool Domain::LeavesSpare() const {
  return ended_ && end_reason_.code == DONKY_DISPOSED && !sealed_;
}

void Domain::ReleaseArena(bool kept) {
  SpareArena spare{std::move(arena_), std::exchange(arena_image_, {}).lock()};
  if (!LeavesSpare()) spare.arena = nullptr;
  if (spare.image != nullptr || config_.reuses_arenas()) {
    ReturnArena({config_.kind(), std::move(spare), Now() - created_, kept,
                 config_.fits_standby()});
  }
}

}  // namespace donky
