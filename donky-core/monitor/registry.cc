// Creating, calling and ending domains, and the requests that change rights.
#include "donky-core/monitor/registry.h"

#include <algorithm>

#include "donky-core/monitor/base-images.h"
#include "donky-core/monitor/free-memory.h"

namespace donky {
namespace {

constexpr size_t kMaxAddressSpace = 8192 * kGiB;

bool FillDefaults(const Image& image, donky_domain_options* options,
                  donky_error* error) {
  if (options->memory_limit > kMaxAddressSpace / 4 ||
      options->address_space > kMaxAddressSpace) {
    return Fail(error, DONKY_LIMIT,
                "a domain may have at most 2 TiB of memory and 8 TiB of "
                "addresses");
  }
  uint64_t& size = options->address_space;
  // The smallest arena has room for an image of less than one unit.
  const size_t more =
      __builtin_align_down(image.segments.back().pages.end, kArenaUnit);
  if (size == 0) size = 8 * kArenaUnit + more + 2 * options->memory_limit;
  size = std::max<uint64_t>(__builtin_align_up(size, kArenaUnit),
                            kMinArenaSize + more);
  options->max_callers = std::max(options->max_callers, 1U);
  return true;
}

// What a request of the host's leaves of its own views. They lose nothing else,
// or a domain could have them closed by the host's next request.
std::optional<unsigned> HostLimit(ApiFunction function,
                                  const donky_words& words) {
  if (function == ApiFunction::kRegionFree) return 0;
  if (function == ApiFunction::kRegionProtect) return words.word[1];
  if (function == ApiFunction::kKeyAssign && words.word[1] == DONKY_HOST) {
    return words.word[2];
  }
  return std::nullopt;
}

}  // namespace

// Never freed: a domain's threads may run while the process exits.
Registry& Registry::Get() {
  static auto& registry = *new Registry;
  return registry;
}

bool Registry::TakeObject(const Domain* actor, Reservation* reservation,
                          donky_error* error) {
  if (actor == nullptr) return true;
  *reservation = Reservation(actor->config().family.objects);
  return reservation->Resize(1) ||
         Fail(error, DONKY_LIMIT, "the domain may create no more objects");
}

bool Registry::TakeMemory(const Domain* actor, size_t size,
                          Reservation* reservation, donky_error* error) {
  if (actor == nullptr) return true;
  *reservation = Reservation(actor->config().family.memory);
  return reservation->Resize(size) ||
         Fail(error, DONKY_MEMORY_LIMIT, "that is over the memory limit");
}

std::shared_ptr<Domain> Registry::Create(
    Domain* actor, DomainConfig config,
    std::shared_ptr<const SyscallFilter> filter, uint64_t timeout_ns,
    donky_error* error, std::shared_ptr<const Snapshot> snapshot) {
  Reservation reservation;
  if (!TakeObject(actor, &reservation, error) ||
      !TakeMemory(actor, config.options.memory_limit, &config.share, error) ||
      !FillDefaults(*config.image, &config.options, error) ||
      !FreeMemory::Get().Admit(Now(), error)) {
    return nullptr;
  }
  config.image->CountUse();
  const bool given = snapshot != nullptr;
  if (given && snapshot->kind != config.kind()) {
    Fail(error, DONKY_INVALID,
         "a clone must have its snapshot's image, isolation, memory_limit, "
         "address_space, code_key and argument");
    return nullptr;
  }
  if (!given && config.options.base_image && !config.type->in_host) {
    snapshot = BaseImageFor(config, error);
    if (snapshot == nullptr) return nullptr;
  }
  if (auto standby =
          config.fits_standby() ? TakeStandby(config.kind()) : nullptr) {
    standby->Adopt(std::move(config));
    standby->SetFilter(std::move(filter));
    return standby;
  }
  SpareArena spare;
  if (config.reuses_arenas()) spare = SpareArenaFor(config);
  Lock lock(mutex_);
  const donky_id id = rights_.NewId();
  if (!rights_.AddDomain(id, IdOf(actor), std::move(reservation), error)) {
    return nullptr;
  }
  auto domain = std::make_shared<Domain>(id, std::move(config));
  domain->SetFilter(std::move(filter));
  if (!rights_.CheckControl(DONKY_HOST, id, nullptr)) domain->Seal();
  domains_[id].domain = domain;
  lock.unlock();
  const bool started =
      snapshot != nullptr
          ? domain->StartFrom(snapshot, given, timeout_ns, error)
      : spare.arena != nullptr
          ? domain->StartIn(std::move(spare), timeout_ns, error)
          : domain->Start(timeout_ns, error);
  return started ? domain : nullptr;
}

bool Registry::CreateChild(Domain* actor, uint64_t time_left,
                           donky_words* words, donky_error* error) {
  const DomainConfig& parent = actor->config();
  DomainConfig config{.type = parent.type,
                      .image = parent.image,
                      .helper_directory = parent.helper_directory,
                      .options = {.memory_limit = words->word[1],
                                  .max_callers = parent.options.max_callers,
                                  .max_threads = parent.options.max_threads,
                                  .max_objects = parent.options.max_objects},
                      .family = parent.family};
  if (const donky_id image = words->word[0]; image != 0) {
    const Lock lock(mutex_);
    const auto entry = domains_.find(actor->id());
    if (entry == domains_.end() || !entry->second.images.contains(image)) {
      return Fail(error, DONKY_DENIED, "that image has not been lent");
    }
    config.image = entry->second.images[image];
  }
  const auto child =
      Create(actor, std::move(config), nullptr, time_left, error);
  if (child != nullptr) words->word[0] = child->id();
  return child != nullptr;
}

// Each is halted before it loses its rights, so it never sees them go.
void Registry::End(Domain* domain, const donky_error& reason) {
  donky_error orphaned;
  Fail(&orphaned, DONKY_DISPOSED, "was ended with the domain that created it");
  std::vector ending{domain->shared_from_this()};
  for (size_t i = 0; i < ending.size(); ++i) {
    const donky_id id = ending[i]->id();
    ending[i]->Halt(i == 0 ? reason : orphaned);
    const Lock lock(mutex_);
    for (const donky_id child : rights_.RemoveDomain(id)) {
      ending.push_back(domains_.at(child).domain);
    }
    domains_.erase(id);
    UpdateViews(std::nullopt, &ending, nullptr);
  }
}

std::shared_ptr<Domain> Registry::FindControlled(donky_id actor,
                                                 donky_id domain,
                                                 donky_error* error) {
  const Lock lock(mutex_);
  return rights_.CheckControl(actor, domain, error) ? domains_.at(domain).domain
                                                    : nullptr;
}

donky_id Registry::Lend(std::shared_ptr<const Image> image, donky_id domain,
                        donky_error* error) {
  const Lock lock(mutex_);
  if (!rights_.CheckControl(DONKY_HOST, domain, error)) return 0;
  const donky_id id = rights_.NewId();
  domains_[domain].images[id] = std::move(image);
  return id;
}

bool Registry::CheckCall(donky_id caller, donky_id callee, uint32_t entry,
                         donky_error* error) {
  const Lock lock(mutex_);
  return rights_.CheckCall(caller, callee, entry, error);
}

bool Registry::Dcall(donky_id caller, donky_id callee, uint32_t entry,
                     const CallBudget& left, donky_words* words,
                     donky_error* error) {
  Lock lock(mutex_);
  if (!rights_.CheckCall(caller, callee, entry, error)) return false;
  const auto found = domains_.find(callee);
  if (found == domains_.end()) {
    return Fail(error, DONKY_DENIED, "the host has no entries");
  }
  const std::shared_ptr<Domain> domain = found->second.domain;
  const CallBudget own{domain->config().options.timeout_ns};
  const CallBudget& budget = own.time_ns != 0 ? own : left;
  std::vector<decltype(cancellable_)::iterator> watched;
  watched.reserve(left.cancellations.size());
  for (const donky_cancellation* cancellation : left.cancellations) {
    watched.push_back(cancellable_.emplace(cancellation, domain.get()));
  }
  lock.unlock();

  bool returned = false;
  if (Context* context = domain->Acquire(left, error)) {
    returned = context->Call(caller, entry, words, {budget.time_ns}, error,
                             budget.cancellations);
    domain->Release(context);
  }
  if (!watched.empty()) {
    const Lock again(mutex_);
    for (const auto& one : watched) cancellable_.erase(one);
  }
  return returned;
}

void Registry::Cancel(const donky_cancellation* cancellation) {
  const Lock lock(mutex_);
  const auto [first, last] = cancellable_.equal_range(cancellation);
  for (auto it = first; it != last; ++it) it->second->Interrupt();
}

bool Registry::Submit(Domain* actor, ApiFunction function, uint64_t time_left,
                      donky_words* words, donky_error* error) {
  switch (function) {
    case ApiFunction::kChildCreate:
      return CreateChild(actor, time_left, words, error);
    case ApiFunction::kDomainFree:
    case ApiFunction::kDomainPin:
    case ApiFunction::kDomainSignal:
      return Control(IdOf(actor), function, *words, error);
    default:
      break;
  }
  Lock lock(mutex_);
  const bool changed = ChangeRights(actor, function, words, error);
  const auto host_limit =
      changed && actor == nullptr ? HostLimit(function, *words) : std::nullopt;
  // Even a refusal can leave regions marked.
  std::vector<std::shared_ptr<Domain>> halted;
  const bool updated = UpdateViews(host_limit, &halted, error);
  lock.unlock();
  // Each has its reason already.
  for (const auto& domain : halted) End(domain.get(), {});
  return updated && changed;
}

bool Registry::Control(donky_id actor, ApiFunction function,
                       const donky_words& words, donky_error* error) {
  const auto domain = FindControlled(actor, words.word[0], error);
  if (domain == nullptr) return false;
  const uint64_t argument = words.word[1];
  if (function == ApiFunction::kDomainPin) {
    domain->Pin(argument != 0);
  } else if (function == ApiFunction::kDomainFree) {
    donky_error reason;
    Fail(&reason, DONKY_DISPOSED, "was freed");
    End(domain.get(), reason);
  } else if (argument < 1 || argument > kMaxSignal) {
    return Fail(error, DONKY_INVALID, "a signal is from 1 to %d", kMaxSignal);
  } else {
    domain->Signal(SignalBit(argument));
  }
  return true;
}

bool Registry::ChangeRights(Domain* actor, ApiFunction function,
                            donky_words* words, donky_error* error) {
  const donky_id self = IdOf(actor);
  const donky_words given = *words;
  const auto& [first, second, third, fourth, fifth, sixth] = given.word;
  Reservation reservation;
  switch (function) {
    case ApiFunction::kDomainRelease:
      if (!rights_.Release(self, first, error)) return false;
      for (const auto& [id, entry] : domains_) {
        if (!rights_.CheckControl(DONKY_HOST, id, nullptr))
          entry.domain->Seal();
      }
      return true;
    case ApiFunction::kKeyAlloc:
      if (!TakeObject(actor, &reservation, error)) return false;
      words->word[0] = rights_.AddKey(self, std::move(reservation), error);
      return words->word[0] != 0;
    case ApiFunction::kKeyAssign:
      return rights_.Assign(self, first, second, third, error);
    case ApiFunction::kKeyFree:
      return rights_.FreeKey(self, first, error);
    case ApiFunction::kRegionCreate:
      return CreateRegion(actor, words, error);
    case ApiFunction::kRegionFree:
      return rights_.FreeRegion(self, first, error);
    case ApiFunction::kRegionProtect:
      return rights_.Protect(self, first, second, error);
    case ApiFunction::kRegionFreeze:
      if (!rights_.Freeze(self, first, second, error)) return false;
      regions_.at(first).freezer = std::this_thread::get_id();
      return true;
    case ApiFunction::kRegionThaw:
      return rights_.Thaw(self, first, error);
    case ApiFunction::kRegionAttach:
      return Attach(actor, words, error);
    case ApiFunction::kRegionDetach:
      return Detach(actor, first, error);
    case ApiFunction::kDcallAllow: {
      const auto entry = static_cast<uint32_t>(second);
      if (fourth == 0) return rights_.Forbid(self, first, entry, third, error);
      return rights_.CheckControl(self, first, error) &&
             TakeObject(actor, &reservation, error) &&
             rights_.Allow(self, first, entry, third, std::move(reservation),
                           error);
    }
    default:
      return Fail(error, DONKY_INVALID, "there is no such function");
  }
}

}  // namespace donky
