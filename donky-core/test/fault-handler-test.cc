// The host's last word on a fault that would end a domain.
#include <csignal>
#include <thread>

#include "donky-core/test/actors.h"

namespace donky::test {
namespace {

BACKEND_SUITE(FaultHandler);

TEST_P(FaultHandler, CanGrantWhatWasMissingAndTryAgain) {
  const Shared shared;
  std::vector<donky_error> faults;
  const std::thread::id caller = std::this_thread::get_id();
  const auto grant = [&](donky_id id, const donky_error& fault) {
    EXPECT_EQ(std::this_thread::get_id(), caller);
    faults.push_back(fault);
    return donky_key_assign(
        shared.key, id,
        fault.access == DONKY_ACCESS_READ ? DONKY_READ : kReadWrite, nullptr);
  };
  TestDomain domain(GetParam(), {.on_fault = grant});
  const uint64_t address = shared.With(domain.id());
  Do(DONKY_HOST, kKeyAssign, shared.key, domain.id(), 0);
  shared[1] = 7;
  EXPECT_EQ(domain.Call(kRead, {{address + 8}}).value(), 7U);
  domain.Call(kWrite, {{address + 16, 8}}).value();
  EXPECT_EQ(shared[2], 8U);
  ASSERT_EQ(faults.size(), 2U);
  ExpectFault({faults[0]}, DONKY_ACCESS_READ, address + 8);
  ExpectFault({faults[1]}, DONKY_ACCESS_WRITE, address + 16);
}

TEST_P(FaultHandler, CanCallOtherDomainsAndLeavesTheRegisters) {
  const Shared shared;
  TestDomain neighbour(GetParam());
  int faults = 0;
  const auto grant = [&](donky_id id, const donky_error& /*fault*/) {
    faults++;
    EXPECT_EQ(neighbour.Call(kAdd, {{1, 2}}).value(), 3U);
    EXPECT_EQ(As(id, kAdd).error.code, DONKY_BUSY);
    return donky_key_assign(shared.key, id, kReadWrite, nullptr);
  };
  TestDomain domain(GetParam(), {.on_fault = grant});
  shared[0] = 1;
  const uint64_t address = shared.With(domain.id(), DONKY_READ);
  EXPECT_EQ(domain.Call(kSpinInRegisters, {{address}}).value(), 0U);
  EXPECT_EQ(faults, 1);
}

TEST_P(FaultHandler, ThatDeclinesLetsTheDomainEnd) {
  int faults = 0;
  TestDomain domain(GetParam(),
                    {.on_fault = [&](auto...) { return ++faults < 3; }});
  ExpectFault(domain.Call(kRead, {{8}}), DONKY_ACCESS_READ, 8);
  EXPECT_EQ(faults, 3);
  EXPECT_FALSE(domain.alive());
}

TEST_P(FaultHandler, CanEndTheDomainItself) {
  const auto end = [](donky_id id, const donky_error& /*fault*/) {
    return donky_domain_free(id, nullptr);
  };
  EXPECT_EQ(
      TestDomain(GetParam(), {.on_fault = end}).Call(kRead, {{8}}).error.code,
      DONKY_DISPOSED);
}

TEST_P(FaultHandler, ThatAlwaysRetriesMeetsTheDeadline) {
  TestDomain domain(GetParam(), {.on_fault = [](auto...) { return true; }});
  ExpectEnd(domain.Call(kRead, {{8}}, 50 * kMillisecond), DONKY_TIMEOUT,
            "time");
}

TEST_P(FaultHandler, ComesAfterTheDomainsOwn) {
  int faults = 0;
  const TestDomain domain(GetParam(),
                          {.on_fault = [&](auto...) { return ++faults < 0; }});
  EXPECT_EQ(Probe(domain.id(), 8), 0U);
  EXPECT_EQ(faults, 0);
}

}  // namespace
}  // namespace donky::test
