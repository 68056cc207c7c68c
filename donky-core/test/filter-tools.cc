#include "donky-core/test/filter-tools.h"

#include <fcntl.h>
#include <sys/inotify.h>

#include <filesystem>
#include <fstream>

#include "donky-core/common/signatures.h"
#include "donky-core/filter/paths.h"
#include "donky-core/test/fixture.h"

namespace donky::test {

namespace fs = std::filesystem;

Scratch::Scratch()
    : root_(fs::canonical(fs::temp_directory_path()) / "donky-XXXXXX") {
  if (mkdtemp(root_.data()) == nullptr) abort();
  fs::create_directory(*this / "in");
  fs::create_directory(*this / "out");
  Write("in/file", "inside");
  Write("out/file", "outside");
}

Scratch::~Scratch() { fs::remove_all(root_); }

void Scratch::Write(const std::string& name, const std::string& text) const {
  EXPECT_TRUE(std::ofstream(*this / name) << text) << name;
}

std::string Scratch::Read(const std::string& name) const {
  std::ifstream file(*this / name);
  return {std::istreambuf_iterator<char>(file), {}};
}

void Scratch::Link(const std::string& name, const std::string& target) const {
  fs::create_symlink(target, *this / name);
}

bool Scratch::Has(const std::string& name) const {
  return fs::exists(fs::symlink_status(*this / name));
}

Policy& Policy::Allow(const donky_rule& rule) {
  for (donky_condition& condition : rules_.emplace_back(rule).arguments) {
    if (condition.text == nullptr) continue;
    texts_.push_back(std::make_unique<std::string>(condition.text));
    condition.text = texts_.back()->c_str();
  }
  return *this;
}

Policy& Policy::AllowBeneath(const std::string& folder) {
  for (uint32_t number = 0; number < kSyscallCount; ++number) {
    const Signature* signature = SignatureOf(number);
    if (signature == nullptr || signature->arguments[0] == Argument::kNone) {
      continue;
    }
    donky_rule rule{number};
    for (size_t i = 0; i < DONKY_WORD_COUNT; ++i) {
      const Argument kind = signature->arguments[i];
      if (kind == Argument::kPath || kind == Argument::kFile) {
        rule.arguments[i] = {DONKY_MATCH_BENEATH, 0, 0, folder.c_str()};
      }
    }
    Allow(rule);
  }
  return *this;
}

const donky_filter* Policy::get() {
  filter_ = {rules_.data(), rules_.size(), nullptr, &decide_};
  if (decide_) {
    filter_.decide = [](void* decide, const donky_syscall_request* request) {
      return (*static_cast<Decide*>(decide))(*request);
    };
  }
  return &filter_;
}

OpenWatch::OpenWatch(const std::string& path)
    : events_(inotify_init1(IN_NONBLOCK | IN_CLOEXEC)) {
  EXPECT_GE(inotify_add_watch(events_.get(), path.c_str(), IN_OPEN), 0);
}

bool OpenWatch::Opened() const {
  char events[4096];
  return read(events_.get(), events, sizeof events) > 0;
}

uint64_t RaceTries() {
  const auto is_set = [](const char* name) {
    const char* value = getenv(name);
    return value != nullptr && std::string_view(value) == "1";
  };
  if (is_set("DONKY_TEST_EMULATED")) return 20'000;
  return is_set("DONKY_TEST_SOAK") ? 1'000'000 : 50'000;
}

bool WinsWithoutTheCopy(const char* shared, const std::string& allowed,
                        const OpenWatch& watch) {
  const Nanos end = Now() + kHangGuard;
  for (uint64_t tries = 1; Now() < end; ++tries) {
    if (Resolve(std::string(shared), true).text != allowed) continue;
    const UniqueFd file(open(shared, O_RDONLY | O_CLOEXEC));
    if (!watch.Opened()) continue;
    printf("Without the copy, the racer won at try %lu.\n", tries);
    return true;
  }
  return false;
}

}  // namespace donky::test
