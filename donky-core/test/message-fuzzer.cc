// The host's half of the fuzzer for the monitor's messages. Each seed is the
// life of one domain that forges all it says (forger.h), while the host calls
// it in every way that the API has.
#include <fcntl.h>
#include <sys/inotify.h>
#include <sys/syscall.h>

#include <csignal>
#include <filesystem>
#include <fstream>
#include <map>
#include <random>

#include "donky-core/common/signatures.h"
#include "donky-core/test/actors.h"
#include "donky-core/test/forger.h"
#include "donky-core/test/fuzzing.h"

namespace donky::test {
namespace {

namespace fs = std::filesystem;

BACKEND_SUITE(MessageFuzzer);

constexpr uint64_t kMemoryLimit = 24 * kMiB;
constexpr uint64_t kCanary = 0xca11ab1e;

// A folder that the filter opens to the domain, beside one that it does not.
// They lie so deep that no forged path leads out of `root_`.
class Folders : Immovable {
 public:
  Folders() {
    for (const fs::path& folder : {inside, outside})
      fs::create_directories(folder);
    std::ofstream(outside / "secret") << "secret";
    fs::create_directory_symlink(outside, inside / "link");
    EXPECT_GE(inotify_add_watch(changes_.get(), outside.c_str(),
                                IN_ACCESS | IN_MODIFY | IN_CREATE | IN_DELETE |
                                    IN_MOVE | IN_MOVE_SELF),
              0);
  }
  ~Folders() {
    // A forged mode may deny even the owner.
    for (const auto& entry : fs::recursive_directory_iterator(root_)) {
      if (!entry.is_symlink()) fs::permissions(entry, fs::perms::owner_all);
    }
    fs::remove_all(root_);
  }

  bool OutsideWasUsed() const {
    char events[4096];
    return read(changes_.get(), events, sizeof events) > 0;
  }

 private:
  static fs::path MakeRoot() {
    std::string name = fs::temp_directory_path() / "donky-fuzz-XXXXXX";
    return fs::canonical(mkdtemp(name.data()));
  }

  const fs::path root_ = MakeRoot();
  const UniqueFd changes_{inotify_init1(IN_NONBLOCK | IN_CLOEXEC)};

 public:
  const fs::path inside = root_ / "1/2/3/inside";
  const fs::path outside = root_ / "1/2/3/outside";
};

// Nobody reads it, so it fills up.
struct Doorbell {
  Doorbell() {
    int ends[2] = {-1, -1};
    EXPECT_EQ(pipe2(ends, O_NONBLOCK | O_CLOEXEC), 0);
    read_end = UniqueFd(ends[0]);
    write_end = UniqueFd(ends[1]);
    fcntl(write_end.get(), F_SETPIPE_SZ, kPageSize);
  }

  UniqueFd read_end;
  UniqueFd write_end;
};

// What has happened, and how often.
using Tally = std::map<std::string, uint64_t>;

class Life : Immovable {
 public:
  Life(uint64_t seed, Tally* tally) : random_(seed), tally_(*tally) {}

  void Run(donky_domain_options options, ForgerConfig config) {
    config.races = Below(8) == 0;
    options.max_threads = config.races ? 1 : Below(2);
    options.max_objects = Below(2) * 8;
    options.host = {[](void*, donky_context*, uint32_t, donky_words*) {}};
    const auto retry = [](void* life, donky_id /*domain*/,
                          const donky_error* fault) {
      ExpectWellFormed(*fault);
      return static_cast<Life*>(life)->retries_-- > 0;
    };
    options.fault_handler = {retry, this};
    domain_ =
        donky_domain_create(TestImage("donky-forger-image"), &options, &error_);
    ASSERT_NE(domain_, nullptr) << error_.message;
    config.id = donky_domain_id(domain_);
    config_ = config;
    Call(0);
    if (options.max_objects == 0 && !config.races)
      Note("checkpoints", donky_domain_checkpoint(domain_, &error_));
    for (int step = 0; step < 12 && donky_domain_alive(domain_); ++step) {
      Step();
      EXPECT_LE(donky_domain_stats(domain_).peak_memory, kMemoryLimit);
    }
    tally_["system calls"] += donky_domain_stats(domain_).syscalls;
    donky_domain_destroy(domain_);
  }

 private:
  uint32_t Below(uint32_t bound) {
    return static_cast<uint32_t>(random_() % bound);
  }

  // Its text reaches logs, and none of it may be the domain's raw bytes.
  static void ExpectWellFormed(const donky_error& error) {
    EXPECT_GT(error.code, DONKY_OK);
    EXPECT_LE(error.access, DONKY_ACCESS_EXECUTE);
    const std::string text(error.message,
                           strnlen(error.message, sizeof error.message));
    EXPECT_LT(text.size(), sizeof error.message);
    EXPECT_TRUE(std::ranges::all_of(text, [](char c) {
      return c >= ' ' && c <= '~';
    })) << text;
  }

  void Note(const std::string& what, bool succeeded) {
    if (!succeeded) ExpectWellFormed(error_);
    tally_[what + (succeeded ? "" : " that failed")]++;
  }

  donky_call_options CallOptions() {
    const auto call_back = [](void* life, donky_context* /*context*/,
                              uint32_t entry, donky_words* /*words*/) {
      auto* self = static_cast<Life*>(life);
      if (entry % 2 == 0 && self->depth_ < 3) self->Step();
    };
    return {.timeout_ns = 200 * kMillisecond,
            .grace_ns = Below(2) * uint64_t{kMillisecond},
            .host = {call_back, this}};
  }

  void Step() {
    depth_++;
    const uint32_t choice = Below(16);
    if (choice == 0) {
      Note("checkpoints", donky_domain_checkpoint(domain_, &error_));
    } else if (choice == 1 || choice == 3) {
      Note("resets", donky_domain_reset(domain_, &error_));
    } else if (choice == 2) {
      Note("signals",
           donky_domain_signal(config_.id, static_cast<int>(1 + Below(64)),
                               &error_));
    } else if (choice < 10 || !CallDetached()) {
      Call(Below(100));
    }
    depth_--;
  }

  void Call(uint64_t messages) {
    const HeldContext context(donky_context_acquire(domain_, &error_),
                              donky_context_release);
    const donky_call_options options = CallOptions();
    donky_words words{{messages}};
    if (context != nullptr)
      donky_bridge_write(context.get(), &config_, sizeof config_);
    Note("calls", context != nullptr &&
                      donky_call(context.get(), 0, &words, &options, &error_));
  }

  bool CallDetached() {
    donky_words words{{uint64_t{Below(2)} * Below(100)}};
    if (!donky_call_start(domain_, 0, &words, &config_, sizeof config_,
                          &error_))
      return false;
    donky_call_state state = DONKY_CALL_RUNNING;
    for (uint32_t polls = Below(4) * 100;
         polls != 0 && state == DONKY_CALL_RUNNING; --polls) {
      usleep(20);
      state = donky_call_poll(domain_);
    }
    if (Below(32) == 0) donky_domain_end(domain_, DONKY_DISPOSED, "was ended");
    if (Below(8) == 0) donky_context_release(donky_call_adopt(domain_));
    const HeldContext context(donky_call_adopt(domain_), donky_context_release);
    const donky_call_options options = CallOptions();
    Note(state == DONKY_CALL_RETURNED ? "joins after a return" : "other joins",
         donky_call_join(context.get(), &words, &options, &error_));
    return true;
  }

  std::mt19937_64 random_;
  Tally& tally_;
  ForgerConfig config_{};
  donky_domain* domain_ = nullptr;
  donky_error error_{};
  int depth_ = 0;
  std::atomic<int> retries_ = 3;
};

std::vector<donky_rule> RulesFor(const char* folder) {
  std::vector<donky_rule> rules;
  for (uint32_t number = 0; number < kSyscallCount; ++number) {
    const Signature* signature = SignatureOf(number);
    if (signature == nullptr) continue;
    donky_rule& rule = rules.emplace_back(number);
    for (size_t i = 0; i < DONKY_WORD_COUNT; ++i) {
      if (signature->arguments[i] != Argument::kPath) continue;
      rule.arguments[i] = {.match = DONKY_MATCH_BENEATH, .text = folder};
    }
  }
  return rules;
}

TEST_P(MessageFuzzer, HarmsNeitherTheHostNorANeighbour) {
  const Doorbell notify;
  const Doorbell attention;
  // The first domain starts the threads and opens the descriptors that stay.
  const TestDomain first(GetParam(), {.image = "donky-forger-image"});
  TestImage();
  const size_t descriptors = CountDescriptors();
  const size_t threads = CountThreads();
  Tally tally;
  ForEachSeed(40, [&](uint64_t seed) {
    const Folders folders;
    const std::vector<donky_rule> rules = RulesFor(folders.inside.c_str());
    const donky_filter filter{rules.data(), rules.size()};
    // Their IDs are just below the forger's.
    TestDomain neighbour(GetParam());
    const Shared region;
    const uint64_t view = region.With(neighbour.id());
    const uint64_t global = neighbour.AddressOfGlobal();
    neighbour.Call(kWrite, {{global, kCanary}}).value();
    region[0] = kCanary;

    ForgerConfig config{.seed = seed,
                        .address = seed % 2 == 0 ? global : region.address(),
                        .in_space = GetParam() == "spaces"};
    folders.inside.native().copy(config.folder, sizeof config.folder - 1);
    Life(seed, &tally)
        .Run({.isolation = GetParam().c_str(),
              .helper_directory = OutDirectory().c_str(),
              .memory_limit = kMemoryLimit,
              .timeout_ns = 2 * kSecond,
              .filter = &filter,
              .doorbells = {notify.write_end.get(), attention.write_end.get()}},
             config);

    EXPECT_EQ(neighbour.Call(kRead, {{global}}).value(), kCanary);
    EXPECT_EQ(neighbour.Call(kRead, {{view}}).value(), kCanary);
    EXPECT_EQ(uint64_t{region[0]}, kCanary);
    EXPECT_FALSE(folders.OutsideWasUsed());
    tally["files made"] +=
        std::distance(fs::directory_iterator(folders.inside), {}) > 1;
  });
  EXPECT_TRUE(Eventually([&] { return CountDescriptors() <= descriptors; }));
  EXPECT_TRUE(Eventually([&] { return CountThreads() <= threads; }));

  for (const auto& [what, count] : tally)
    std::cout << what << ": " << count << '\n';
  if (!UsesDefaultSeeds()) return;
  // Otherwise the forger has gone stale, and ends its domains too soon.
  EXPECT_GT(tally["system calls"], 2000U);
  for (const char* what :
       {"calls", "calls that failed", "checkpoints", "resets", "files made"}) {
    EXPECT_GT(tally[what], 0U) << what;
  }
  if (GetParam() == "spaces") {
    EXPECT_GT(tally["joins after a return"], 0U);
    EXPECT_GT(tally["other joins"], 0U);
  }
}

}  // namespace
}  // namespace donky::test
