// Seeded choices for a fuzzer, the same with every C++ library.
#ifndef DONKY_TEST_DICE_H_
#define DONKY_TEST_DICE_H_

#include <cstdint>

namespace donky::test {

class Dice {
 public:
  explicit Dice(uint64_t seed) : state_(seed) {}

  // SplitMix64.
  uint64_t Next() {
    uint64_t bits = state_ += 0x9e3779b97f4a7c15;
    bits = (bits ^ bits >> 30) * 0xbf58476d1ce4e5b9;
    bits = (bits ^ bits >> 27) * 0x94d049bb133111eb;
    return bits ^ bits >> 31;
  }

  uint64_t Below(uint64_t bound) { return Next() % bound; }

  template <typename T = uint64_t>
  T OneOf(auto... values) {
    const T all[] = {static_cast<T>(values)...};
    return all[Below(sizeof...(values))];
  }

 private:
  uint64_t state_;
};

}  // namespace donky::test

#endif  // DONKY_TEST_DICE_H_
