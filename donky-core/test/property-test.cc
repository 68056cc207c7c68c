// Random calls of donky/api.h, by the host and by domains. Each must return
// what the model says, and leave every view of a region as open as the model
// says.
#include <algorithm>
#include <deque>
#include <random>

#include "donky-core/test/actors.h"
#include "donky-core/test/model.h"

namespace donky::test {
namespace {

BACKEND_SUITE(TakeGrant);

constexpr size_t kMaxDomains = 7;
constexpr size_t kMaxKeys = 3;
constexpr size_t kMaxRegions = 4;

// What the walks have come across, so that they cannot pass by doing nothing.
struct Coverage {
  std::set<std::pair<Entry, donky_code>> codes;
  std::set<unsigned> accesses;
};

class Walk : Immovable {
 public:
  Walk(std::string isolation, uint32_t seed, Coverage* coverage)
      : isolation_(std::move(isolation)), random_(seed), coverage_(coverage) {}

  ~Walk() {
    for (const auto& [id, view] : views_) {
      if (id.first == DONKY_HOST) donky_region_detach(id.second, nullptr);
    }
    for (const auto& [key, holders] : model_.keys) {
      donky_key_assign(key, DONKY_HOST, 0, nullptr);
    }
  }

  void Step() {
    actor_ = AnyOf(model_.domains);
    const uint64_t choice = Below(10);
    if (choice < 1 || model_.domains.size() < 3) {
      ChangeDomains();
    } else if (choice < 4 || model_.keys.empty()) {
      ChangeKeys();
    } else if (choice < 6 || model_.regions.empty()) {
      ChangeRegions();
    } else if (choice < 9) {
      ChangeViews();
    } else {
      ChangeCalls();
    }
    CheckViews();
  }

 private:
  struct View {
    uint64_t address = 0;
    // When it was last checked. For the host, what it should be.
    unsigned access = 0;
  };

  uint64_t Below(uint64_t bound) { return random_() % bound; }

  donky_id AnyOf(const auto& map) {
    if (map.empty()) return kNobody;
    return std::next(map.begin(), static_cast<long>(Below(map.size())))->first;
  }

  // Now and then an ID that is stale, or of another kind.
  donky_id Mostly(const auto& map) {
    return Below(10) != 0 ? AnyOf(map) : ids_[Below(ids_.size())];
  }

  // Most calls would be refused if the actor were always left to chance.
  void Favour(const auto& suits) {
    for (int i = 0; i < 2 && !suits(); ++i) actor_ = AnyOf(model_.domains);
  }

  // Makes the call, which the model has taken already.
  bool Expect(donky_code code, Entry entry, auto... words) {
    testing::Message call;
    call << "domain " << actor_ << " calls entry " << int{entry} << " with";
    ((call << " " << words), ...);
    SCOPED_TRACE(call);
    coverage_->codes.emplace(entry, code);
    const Reply reply = As(actor_, entry, words...);
    if (model_.domains.contains(actor_)) {
      EXPECT_EQ(reply.value(), code);
    } else {
      EXPECT_EQ(reply.error.code, DONKY_DISPOSED);
    }
    result_ = reply.words.word[1];
    return code == DONKY_OK;
  }

  void CreateDomain() {
    if (actor_ == DONKY_HOST) {
      const Options options{.memory_limit = 64 * kMiB, .max_objects = 1000};
      result_ = roots_.emplace_back(isolation_, options).id();
    } else {
      Expect(DONKY_OK, kChildCreate, 0, kChildLimit);
    }
    const donky_id id = ids_.emplace_back(result_);
    model_.AddDomain(actor_, id);
    // So that the test can still make it act once it has been released.
    Expect(model_.Allow(actor_, id, DONKY_EVERY_ENTRY, DONKY_HOST, true),
           kDcallAllow, id, DONKY_EVERY_ENTRY, DONKY_HOST, true);
    // The first probe maps a page, which must not land where a view has been.
    EXPECT_EQ(Probe(id, 8), 0U);
  }

  void ChangeDomains() {
    if (model_.domains.size() < 3 + Below(kMaxDomains - 1)) {
      return CreateDomain();
    }
    const donky_id domain = Mostly(model_.domains);
    if (Below(2) == 0) {
      Expect(model_.FreeDomain(actor_, domain), kDomainFree, domain);
    } else {
      Expect(model_.Release(actor_, domain), kDomainRelease, domain);
    }
  }

  void ChangeKeys() {
    if (model_.keys.size() <= Below(kMaxKeys) && Below(2) == 0) {
      Expect(DONKY_OK, kKeyAlloc);
      return model_.AddKey(actor_, ids_.emplace_back(result_));
    }
    const donky_id key = Mostly(model_.keys);
    Favour([&] { return model_.Owns(actor_, key); });
    if (Below(8) == 0) {
      Expect(model_.FreeKey(actor_, key), kKeyFree, key);
      return;
    }
    constexpr unsigned kRights[] = {0, 0, 1, 1, 1, 2, 3, 3, 3, 3, 4, 5, 7};
    const unsigned rights = kRights[Below(std::size(kRights))];
    const donky_id domain = Mostly(model_.domains);
    const auto regions = model_.regions;
    if (Expect(model_.Assign(actor_, key, domain, rights), kKeyAssign, key,
               domain, rights) &&
        domain == DONKY_HOST) {
      for (const auto& [id, region] : regions) {
        if (region.key == key) LimitHostView(id, rights);
      }
    }
  }

  void CreateRegion() {
    const donky_id key = Mostly(model_.keys);
    Favour([&] { return model_.Owns(actor_, key); });
    const donky_code code = model_.Owns(actor_, key) ? DONKY_OK : DONKY_DENIED;
    if (Expect(code, kRegionCreate, key, 1)) {
      model_.AddRegion(key, ids_.emplace_back(result_));
    }
  }

  void ChangeRegions() {
    if (model_.regions.size() <= Below(kMaxRegions) && Below(2) == 0) {
      return CreateRegion();
    }
    const donky_id region = Mostly(model_.regions);
    Favour([&] { return model_.OwnsRegion(actor_, region); });
    const uint64_t choice = Below(12);
    if (choice < 1) {
      if (Expect(model_.FreeRegion(actor_, region), kRegionFree, region)) {
        LimitHostView(region, 0);
      }
    } else if (choice < 5) {
      const auto rights = static_cast<unsigned>(std::min(Below(6), 3UL));
      if (Expect(model_.Protect(actor_, region, rights), kRegionProtect, region,
                 rights)) {
        LimitHostView(region, rights);
      }
    } else if (choice < 7) {
      Expect(model_.Freeze(actor_, region, DONKY_READ), kRegionFreeze, region);
    } else if (choice < 8) {
      Expect(model_.Freeze(actor_, region, 0), kRegionStash, region);
    } else {
      Expect(model_.Thaw(actor_, region), kRegionThaw, region);
    }
  }

  // The host's view loses only what the host itself asks it to.
  void LimitHostView(donky_id region, unsigned limit) {
    const auto view = views_.find({DONKY_HOST, region});
    if (actor_ != DONKY_HOST || view == views_.end()) return;
    unsigned& access = view->second.access;
    access = (access | model_.AccessOf(DONKY_HOST, region)) & limit;
    if (model_.regions.contains(region)) return;
    EXPECT_EQ(Probe(DONKY_HOST, view->second.address), 0U);
    views_.erase(view);
  }

  void ChangeViews() {
    const donky_id region = Mostly(model_.regions);
    Favour([&] { return model_.Attach(actor_, region) == DONKY_OK; });
    const std::pair id(actor_, region);
    if (Below(6) == 0) {
      const auto view = views_.extract(id);
      if (Expect(view ? DONKY_OK : DONKY_INVALID, kRegionDetach, region)) {
        EXPECT_EQ(Probe(actor_, view.mapped().address), 0U);
      }
    } else if (Expect(model_.Attach(actor_, region), kRegionAttach, region)) {
      View& view = views_.try_emplace(id, result_).first->second;
      EXPECT_EQ(view.address, result_);
      view.access |= model_.AccessOf(actor_, region);
      Check(id, &view);
    }
  }

  // The host keeps its leave to call everything, and has no entries here.
  void ChangeCalls() {
    const donky_id callee = Mostly(model_.domains);
    const donky_id caller = AnyOf(model_.domains);
    if (callee == DONKY_HOST || caller == DONKY_HOST) return;
    const uint32_t entries[] = {kAdd, kSelf, DONKY_EVERY_ENTRY};
    const uint32_t entry = entries[Below(3)];
    const bool allowed = Below(3) != 0;
    Favour([&] { return model_.Controls(actor_, callee); });
    Expect(model_.Allow(actor_, callee, entry, caller, allowed), kDcallAllow,
           callee, entry, caller, allowed);
    for (const donky_id from : {caller, AnyOf(model_.domains)}) {
      actor_ = from;
      for (const uint32_t one : {kAdd, kSelf}) {
        Expect(model_.MayCall(from, callee, one) ? DONKY_OK : DONKY_DENIED,
               kDcall, callee, one);
      }
    }
  }

  // A real read and a real write. This thread froze whatever is frozen, so
  // neither waits.
  void Check(std::pair<donky_id, donky_id> id, View* view) {
    const auto [domain, region] = id;
    SCOPED_TRACE(testing::Message()
                 << "domain " << domain << " touches region " << region);
    if (domain != DONKY_HOST) view->access = model_.AccessOf(domain, region);
    coverage_->accesses.insert(view->access);
    uint64_t value = 0;
    const bool read = Touch(domain, view->address, false, &value);
    EXPECT_EQ(read, (view->access & DONKY_READ) != 0);
    if (read) EXPECT_EQ(value, contents_[region]);
    value = random_();
    const bool wrote = Touch(domain, view->address, true, &value);
    EXPECT_EQ(wrote, (view->access & DONKY_WRITE) != 0);
    if (wrote) contents_[region] = value;
  }

  // Every view that should have changed, and a third of the others.
  void CheckViews() {
    std::erase_if(views_, [&](const auto& view) {
      return !model_.domains.contains(view.first.first);
    });
    for (auto& [id, view] : views_) {
      if (id.first == DONKY_HOST || !model_.regions.contains(id.second) ||
          view.access != model_.AccessOf(id.first, id.second) ||
          Below(3) == 0) {
        Check(id, &view);
      }
    }
    std::erase_if(views_, [&](const auto& view) {
      const auto [domain, region] = view.first;
      return domain != DONKY_HOST && !model_.regions.contains(region);
    });
  }

  const std::string isolation_;
  std::mt19937_64 random_;
  Coverage* const coverage_;
  Model model_;
  std::deque<TestDomain> roots_;
  std::vector<donky_id> ids_{0, DONKY_HOST, kNobody};
  // By domain and region.
  std::map<std::pair<donky_id, donky_id>, View> views_;
  // The first word of each region.
  std::map<donky_id, uint64_t> contents_;
  donky_id actor_ = DONKY_HOST;
  uint64_t result_ = 0;
};

// --gtest_random_seed=N takes other walks.
TEST_P(TakeGrant, RandomCallsAndRealAccessesFollowTheModel) {
  const auto first = static_cast<uint32_t>(GTEST_FLAG_GET(random_seed)) * 8;
  Coverage coverage;
  for (uint32_t seed = first; seed < first + 8; ++seed) {
    Walk walk(GetParam(), seed, &coverage);
    for (int step = 0; step < 400; ++step) {
      walk.Step();
      ASSERT_FALSE(HasFailure()) << "at step " << step << " of seed " << seed;
    }
  }
  for (const Entry entry :
       {kDomainFree, kDomainRelease, kKeyAssign, kKeyFree, kRegionCreate,
        kRegionFree, kRegionProtect, kRegionFreeze, kRegionStash, kRegionThaw,
        kRegionAttach, kDcallAllow, kDcall}) {
    for (const donky_code code : {DONKY_OK, DONKY_DENIED}) {
      EXPECT_TRUE(coverage.codes.contains({entry, code}))
          << "entry " << int{entry} << " never returned " << code;
    }
  }
  EXPECT_TRUE(coverage.codes.contains({kKeyFree, DONKY_BUSY}));
  EXPECT_EQ(coverage.accesses, (std::set<unsigned>{0, DONKY_READ, kReadWrite}));
}

}  // namespace
}  // namespace donky::test
