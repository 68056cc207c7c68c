// The core traps a misaligned access before it checks any key, and the firmware
// then makes the access a byte at a time, in machine mode.
#include <algorithm>
#include <cstring>
#include <deque>

#include "hw/test/system/snippets.h"

namespace donky::test {
namespace {

constexpr uint64_t kValue = 0x0123'4567'89ab'cdef;

uint64_t WordAt(const char* at) {
  uint64_t word = 0;
  memcpy(&word, at, sizeof word);
  return word;
}

TEST(Misaligned, AccessesMeetTheKeyCheck) {
  // The first page is open to all, and the second is the host's.
  const OpenPages pages(2 * kPageSize);
  char* const second = pages.At<char>(kPageSize);
  ASSERT_EQ(pkey_mprotect(second, kPageSize, kProtReadWrite, kHostKey), 0);
  char* const inside = second + 17;
  char* const across = second - 3;
  memset(second - kPageSize, 0, 2 * kPageSize);
  for (char* const at : {inside, across}) {
    const uint64_t forbidden = AddressOf(std::max(at, second));
    ExpectFault(TestDomain(kRiscv).Call(kRead, {{AddressOf(at)}}),
                DONKY_ACCESS_READ, forbidden);
    ExpectFault(TestDomain(kRiscv).Call(kWrite, {{AddressOf(at), kValue}}),
                DONKY_ACCESS_WRITE, forbidden);
    EXPECT_EQ(WordAt(std::max(at, second)), 0U);
  }

  // The control.
  ASSERT_TRUE(PutOnKeyZero(second, kPageSize, kProtReadWrite));
  TestDomain domain(kRiscv);
  for (char* const at : {inside, across}) {
    domain.Call(kWrite, {{AddressOf(at), kValue}}).value();
    EXPECT_EQ(WordAt(at), kValue);
    EXPECT_EQ(domain.Call(kRead, {{AddressOf(at)}}).value(), kValue);
  }
}

TEST(Misaligned, AccessesBringAKeyIntoASlot) {
  TestDomain domain(kRiscv);
  // More than the slots hold.
  const std::deque<Shared> regions(4);
  for (const Shared& region : regions) {
    domain.Call(kWrite, {{region.With(domain.id()) + 1, kValue}}).value();
    EXPECT_EQ(region[0], kValue << 8);
  }
}

}  // namespace
}  // namespace donky::test
