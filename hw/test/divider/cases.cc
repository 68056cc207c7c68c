#include "hw/test/divider/cases.h"

extern "C" {
#include <softfloat.h>
}

namespace divider {
namespace {

constexpr uint64_t kBox = 0xffff'ffff'0000'0000;

struct Format {
  explicit Format(bool is_double)
      : fraction_bits(is_double ? 52 : 23),
        top(is_double ? 2047 : 255),
        box(is_double ? 0 : kBox) {}

  uint64_t Make(uint64_t sign, uint64_t field, uint64_t fraction) const {
    return box | ((sign & 1) * (top + 1) + (field & top)) << fraction_bits |
           (fraction & ones());
  }
  uint64_t Field(uint64_t bits) const { return bits >> fraction_bits & top; }
  uint64_t ones() const { return (uint64_t{1} << fraction_bits) - 1; }

  int fraction_bits;
  uint64_t top;  // the largest value of the exponent's field
  uint64_t box;
};

float32_t Unbox(uint64_t bits) {
  return {bits >= kBox ? static_cast<uint32_t>(bits) : 0x7fc0'0000};
}

uint64_t Product(bool is_double, uint64_t a, uint64_t b) {
  return is_double ? f64_mul({a}, {b}).v : kBox | f32_mul(Unbox(a), Unbox(b)).v;
}

}  // namespace

Result Reference(const Case& operation) {
  const auto [sqrt, is_double, mode, a, b] = operation;
  softfloat_roundingMode = mode;
  softfloat_detectTininess = softfloat_tininess_afterRounding;
  softfloat_exceptionFlags = 0;
  const uint64_t bits =
      is_double
          ? (sqrt ? f64_sqrt({a}) : f64_div({a}, {b})).v
          : kBox | (sqrt ? f32_sqrt(Unbox(a)) : f32_div(Unbox(a), Unbox(b))).v;
  return {bits, softfloat_exceptionFlags};
}

uint64_t Edge(bool is_double, uint64_t index) {
  const Format format(is_double);
  const uint64_t top = format.top;
  const uint64_t ones = format.ones();
  const uint64_t fields[] = {
      0, 1, 2, top / 2 - 1, top / 2, top / 2 + 1, top - 2, top - 1, top};
  const uint64_t fractions[] = {0, 1, 3, ones / 2 + 1, ones - 1, ones};
  return format.Make(index, fields[index / 2 % 9], fractions[index / 18]);
}

// SplitMix64.
uint64_t Cases::Bits() {
  uint64_t bits = state_ += 0x9e37'79b9'7f4a'7c15;
  bits = (bits ^ bits >> 30) * 0xbf58'476d'1ce4'e5b9;
  bits = (bits ^ bits >> 27) * 0x94d0'49bb'1331'11eb;
  return bits ^ bits >> 31;
}

uint64_t Cases::Operand(bool is_double) {
  const Format format(is_double);
  const uint64_t bits = Bits();
  const uint64_t shift = Bits() & 63;
  const uint64_t field = Bits();
  const uint64_t sign = field >> 62 == 0;
  switch (Bits() & 15) {
    case 0:
      return Edge(is_double, (bits >> 32) * kEdges >> 32);
    case 1:
      return bits;  // as a single, it has no box
    case 2:
    case 3:
      return format.Make(sign, 0, bits >> shift);
    case 4:
    case 5:
    case 6:
    case 7:
      return format.Make(sign, field, bits << shift);
    case 8:
      return format.Make(sign, field, ~(bits >> shift));
    default:
      return format.Make(sign, field, bits);
  }
}

Case Cases::Next() {
  const uint64_t choice = Bits();
  const bool sqrt = choice & 1;
  const bool is_double = choice & 2;
  const Format format(is_double);
  const uint64_t b = Operand(is_double);
  uint64_t a = Operand(is_double);
  softfloat_roundingMode = softfloat_round_near_even;
  if ((choice & 0xc) == 0) {
    // Within one unit of an exact result.
    a = Product(is_double, a, sqrt ? a : b) + (choice >> 4 & 1) -
        (choice >> 5 & 1);
  } else if ((choice & 0xc) == 4 && !sqrt) {
    // A quotient that is subnormal, or nearly, or near the largest number.
    const uint64_t field =
        choice & 0x70 ? 4 - (choice >> 8 & 63) : format.top - (choice >> 8 & 1);
    a = format.Make(choice >> 7, format.Field(b) + field - format.top / 2, a);
  }
  return {sqrt, is_double, (choice >> 32) * kModes >> 32, a, b};
}

}  // namespace divider
