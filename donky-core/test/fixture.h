// Runs a test once for each backend in DONKY_TEST_BACKENDS. A backend that is
// named there and cannot run fails its tests.
#ifndef DONKY_TEST_FIXTURE_H_
#define DONKY_TEST_FIXTURE_H_

#include <gtest/gtest.h>

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "donky-core/monitor/base.h"
#include "donky-core/test/image.h"
#include "donky/donky.h"

namespace donky::test {

// Longer than anything takes that does not hang.
constexpr Nanos kHangGuard = 60 * kSecond;

// The folder with the images and the helpers.
const std::string& OutDirectory();

// An image in that folder. It stays open.
const donky_image* TestImage(const std::string& name = "donky-test-image");

// Those of `wanted` that this run tests.
std::vector<std::string> Backends(const std::vector<std::string>& wanted = {
                                      "keys", "pages", "spaces", "riscv"});

size_t CountMappings();
size_t CountDescriptors();
size_t CountThreads();

// Sleeps until `condition` holds. Returns false after kHangGuard.
[[nodiscard]] bool Eventually(const std::function<bool()>& condition);

struct Reply {
  donky_error error{};
  donky_words words{};

  // Word 0, of a call that must have succeeded.
  uint64_t value() const;
  int64_t result() const { return static_cast<int64_t>(value()); }
};

// How to create a TestDomain. See donky_domain_options.
struct Options {
  const char* image = "donky-test-image";
  uint64_t memory_limit = 16 * kMiB;
  uint64_t address_space = 0;
  uint32_t max_callers = 0;
  uint32_t max_threads = 0;
  uint32_t max_objects = 0;
  Nanos timeout = kHangGuard;
  const donky_filter* filter = nullptr;
  std::function<bool(donky_id domain, const donky_error& fault)> on_fault;
  const donky_snapshot* snapshot = nullptr;
  bool code_key = false;
  bool base_image = false;
  const char* key_group = nullptr;
  bool public_image = false;
  uint64_t idle_cpu = 0;
  donky_doorbells doorbells{};
};

using HeldContext = std::unique_ptr<donky_context, void (*)(donky_context*)>;

// Any number of threads may call it.
class TestDomain : Immovable {
 public:
  explicit TestDomain(const std::string& isolation, Options options = {});

  // Each takes a context for the call. A failure to get one is the reply.
  Reply Call(uint32_t entry, donky_words words = {},
             Nanos timeout = kHangGuard);
  Reply CallWith(const donky_call_options& options, uint32_t entry,
                 donky_words words = {});

  // This thread's calls use the same context, and so the same bridge, until the
  // result is dropped.
  HeldContext Hold();

  void Destroy() { domain_ = nullptr; }

  uint64_t AddressOfGlobal() { return Call(kAddresses).value(); }
  donky_domain* get() const { return domain_.get(); }
  donky_id id() const { return donky_domain_id(get()); }
  donky_stats stats() const { return donky_domain_stats(get()); }
  bool alive() const { return donky_domain_alive(get()); }

  // Serves all of its calls to the host.
  std::function<void(donky_words*)> host = [](donky_words* /*words*/) {};

 private:
  Options options_;
  std::unique_ptr<donky_domain, void (*)(donky_domain*)> domain_;
};

void ExpectFault(const Reply& reply, donky_access access, uint64_t address);
void ExpectEnd(const Reply& reply, donky_code code, const std::string& text);

using BackendTest = testing::TestWithParam<std::string>;

#define BACKEND_SUITE(Suite, ...)                                             \
  class Suite : public BackendTest {};                                        \
  GTEST_ALLOW_UNINSTANTIATED_PARAMETERIZED_TEST(Suite);                       \
  INSTANTIATE_TEST_SUITE_P(, Suite, testing::ValuesIn(Backends(__VA_ARGS__)), \
                           [](const auto& info) { return info.param; })

}  // namespace donky::test

#endif  // DONKY_TEST_FIXTURE_H_
