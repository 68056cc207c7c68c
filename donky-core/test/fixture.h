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

// The folder of this program, which also has the image and the helpers.
const std::string& OutDirectory();

// Those of `wanted` that this run tests.
std::vector<std::string> Backends(const std::vector<std::string>& wanted = {
                                      "keys", "pages", "spaces"});

size_t CountMappings();

struct Reply {
  donky_error error{};
  donky_words words{};

  // Word 0, of a call that must have succeeded.
  uint64_t value() const;
  int64_t result() const { return static_cast<int64_t>(value()); }
};

class TestDomain {
 public:
  explicit TestDomain(const std::string& isolation, size_t limit = 16 * kMiB);

  Reply Call(Entry entry, donky_words words = {}, Nanos timeout = 60 * kSecond);
  uint64_t AddressOfGlobal() { return Call(kAddresses).value(); }
  donky_domain* get() const { return domain_.get(); }

  std::function<void(donky_words*)> host = [](donky_words* /*words*/) {};

 private:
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
