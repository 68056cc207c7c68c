// Seeded operations for the divider, and their results by Berkeley SoftFloat.
// Freestanding, because the directed tests run it on the core.
#ifndef HW_TEST_DIVIDER_CASES_H_
#define HW_TEST_DIVIDER_CASES_H_

#include <stdint.h>

namespace divider {

// RISC-V and SoftFloat number the rounding modes, and the flags, alike.
constexpr uint64_t kModes = 5;

// Operands and results are whole registers, so a single has its NaN box.
struct Case {
  bool sqrt;
  bool is_double;
  uint64_t mode;
  uint64_t a;
  uint64_t b;
};

struct Result {
  uint64_t bits;
  uint64_t flags;
};

Result Reference(const Case& operation);

// Zeros, infinities, NaNs, and the numbers around each end of each range.
constexpr uint64_t kEdges = 2 * 9 * 6;
uint64_t Edge(bool is_double, uint64_t index);

// Leans towards what uniform bits never give: edges, subnormals, exact results,
// ties, and results at the ends of the range.
class Cases {
 public:
  explicit Cases(uint64_t seed) : state_(seed) {}
  Case Next();

 private:
  uint64_t Bits();
  uint64_t Operand(bool is_double);

  uint64_t state_;
};

}  // namespace divider

#endif  // HW_TEST_DIVIDER_CASES_H_
