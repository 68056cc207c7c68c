// The typed wrappers of donky/dcall.h.
#include <thread>

#include "donky-core/sdk/dcall-image.h"
#include "donky-core/test/fixture.h"

namespace donky::typed {
namespace {

using test::Backends;
using test::BackendTest;

template <typename Signature>
concept CanCross = requires { sizeof(Dcall<Signature>); };
enum Unfixed { kUnfixed };
static_assert(CanCross<void(const std::string&)>);
static_assert(!CanCross<void(int*)> && !CanCross<void(int&)> &&
              !CanCross<void(Unfixed)> && !CanCross<void(donky_view)> &&
              !CanCross<std::string_view()> &&
              !CanCross<void(int, int, int, int, int, int, int)>);

Sandbox Start(const std::string& isolation, donky_domain_options options = {}) {
  options.isolation = isolation.c_str();
  options.memory_limit = 32 * kMiB;
  return {test::OutDirectory() + "/donky-dcall-image", options};
}

std::string Failure(donky_code code) { return "Error " + std::to_string(code); }

BACKEND_SUITE(Typed);

TEST_P(Typed, CarriesScalars) {
  const Sandbox sandbox = Start(GetParam());
  EXPECT_EQ(kAdd(sandbox, -50, 8), -42);
  EXPECT_EQ(
      kDescribe(sandbox, -3, UINT64_MAX, true, 1.5F, -2e300, Kind::kOutOfRange),
      "-3 18446744073709551615 1 1.5 -2e+300 -1");
}

TEST_P(Typed, CarriesTextAndBytes) {
  const Sandbox sandbox = Start(GetParam());
  EXPECT_EQ(kJoin(sandbox, "ab", 0, Bytes{255, 0}, "c"),
            (Bytes{'a', 'b', 0, 255, 0, 'c'}));
  EXPECT_EQ(kJoin(sandbox, {}, 1, {}, {}), Bytes{1});
}

TEST_P(Typed, RefusesMoreThanTheBridgeHolds) {
  const Sandbox sandbox = Start(GetParam());
  const std::string full(DONKY_BRIDGE_DATA_SIZE, 'x');
  EXPECT_EQ(kMakeText(sandbox, full.size()), full);
  EXPECT_EQ(Caught([&] { kJoin(sandbox, full, 0, {}, "x"); }),
            Failure(DONKY_LIMIT));
  EXPECT_EQ(Caught([&] { kMakeText(sandbox, full.size() + 1); }),
            "runtime_error: a dcall carries at most 128 KiB of text and bytes");
  EXPECT_EQ(kAdd(sandbox, 1, 2), 3);
}

TEST_P(Typed, NestsWithoutLosingBorrowedArguments) {
  Sandbox sandbox = Start(GetParam());
  sandbox.Serve(kBounce, [&](int depth, std::string_view text) {
    const std::string inner = kBounce(sandbox, depth - 1, "d");
    return inner + std::string(text);
  });
  EXPECT_EQ(kBounce(sandbox, 4, "start"), "dhdhstart");
}

TEST_P(Typed, CarriesExceptionsBothWays) {
  Sandbox sandbox = Start(GetParam());
  sandbox.Serve(kThrow, Throw);
  const auto expect = [&](Kind kind, const std::string& message,
                          const std::string& caught) {
    EXPECT_EQ(Caught([&] { kThrow(sandbox, kind, message); }), caught);
    EXPECT_EQ(kCatch(sandbox, kind, message), caught);
  };
  expect(Kind::kOutOfRange, "too far", "out_of_range: too far");
  expect(Kind::kDerived, "", "invalid_argument: ");
  expect(Kind::kBadAlloc, "", "bad_alloc");
  expect(Kind::kInteger, "", "runtime_error: an exception of an unknown type");
  expect(Kind::kError, "forged", "runtime_error: forged");
  expect(Kind::kOutOfRange, "a\n\x1b[2J\x7f\xc3\xa9",
         "out_of_range: a??[2J???");
  expect(Kind::kOutOfRange, std::string(5000, 'x'),
         "out_of_range: " + std::string(256, 'x'));
}

TEST_P(Typed, BoundsWhatALyingDomainSends) {
  Sandbox sandbox = Start(GetParam());
  EXPECT_EQ(kLie(sandbox, 2, 0), "\x1b\x1b");
  EXPECT_EQ(Caught([&] { kLie(sandbox, UINT64_MAX, 0); }),
            Failure(DONKY_LIMIT));
  EXPECT_EQ(Caught([&] { kLie(sandbox, UINT64_MAX, UINT64_MAX); }),
            "runtime_error: " + std::string(256, '?'));
  sandbox.Serve(kJoin, [](const auto&...) -> Bytes {
    ADD_FAILURE();
    return {};
  });
  EXPECT_EQ(kLieToHost(sandbox),
            "runtime_error: a dcall carries at most 128 KiB of text and bytes");
}

TEST_P(Typed, ReportsMissingEntries) {
  const Sandbox sandbox = Start(GetParam());
  EXPECT_EQ(Caught([&] { Dcall<void()>{99}(sandbox); }),
            Failure(DONKY_INVALID));
  EXPECT_EQ(kCatch(sandbox, Kind::kInteger, ""),
            "invalid_argument: there is no such entry");
}

TEST_P(Typed, ThrowsTheMonitorsFailures) {
  const Sandbox sandbox = Start(GetParam());
  try {
    kRead(sandbox, 16);
    ADD_FAILURE();
  } catch (const Error& error) {
    EXPECT_EQ(error.code, DONKY_FAULT);
    EXPECT_EQ(error.access, DONKY_ACCESS_READ);
    EXPECT_EQ(error.address, 16U);
  }
  EXPECT_EQ(Caught([&] { kAdd(sandbox, 1, 2); }), Failure(DONKY_DISPOSED));
  EXPECT_EQ(Caught([] { Start("none"); }), Failure(DONKY_UNSUPPORTED));

  // The limit is for starting up too.
  const Sandbox hasty = Start(GetParam(), {.timeout_ns = 2 * kSecond});
  EXPECT_EQ(Caught([&] { kSpin(hasty); }), Failure(DONKY_TIMEOUT));
}

TEST_P(Typed, CallsFromOneDomainToAnother) {
  EXPECT_EQ(kUseChild(Start(GetParam(), {.max_objects = 1})),
            "42; out_of_range: " + std::string(32, 'y') + "; " +
                Failure(DONKY_UNSUPPORTED) + "; " + Failure(DONKY_FAULT));
}

TEST_P(Typed, KeepsThreadsBytesApart) {
  const Sandbox sandbox = Start(GetParam(), {.max_callers = 3});
  std::vector<std::jthread> threads;
  for (const char letter : {'a', 'b', 'c'}) {
    threads.emplace_back([&sandbox, text = std::string(1000, letter)] {
      for (int i = 0; i < 50; ++i) EXPECT_EQ(kBounce(sandbox, 0, text), text);
    });
  }
}

}  // namespace
}  // namespace donky::typed
