// Checks donky_div_sqrt alone against SoftFloat, and prints counts as JSON.
//
//   divider-test SEED RANDOM_CASES
#include <cinttypes>
#include <cstdio>
#include <cstdlib>
#include <random>

#include "Vdonky_div_sqrt.h"
#include "hw/test/divider/cases.h"

namespace {

using divider::Case;

class Bench {
 public:
  explicit Bench(uint64_t seed) : random_(seed) {
    unit_.rst_ni = 0;
    Tick();
    unit_.rst_ni = 1;
  }

  // Exits at the first difference.
  void Check(const Case& operation) {
    Disturb(operation);
    Start(operation);
    for (int i = 1; i < (operation.is_double ? 29 : 15); i++) {
      if (unit_.done_o || unit_.ready_o) Fail(operation, "it ended early");
      Tick();
    }
    if (!unit_.done_o) Fail(operation, "it did not end in time");
    const divider::Result expected = divider::Reference(operation);
    if (unit_.result_o != expected.bits || unit_.status_o != expected.flags) {
      std::fprintf(
          stderr,
          "%" PRIx64 " with flags %x is not %" PRIx64 " with %" PRIx64 "\n",
          unit_.result_o, unit_.status_o, expected.bits, expected.flags);
      Fail(operation, "it differs from SoftFloat");
    }
    cases_++;
    for (int i = 0; i < 5; i++) flags_[i] += expected.flags >> i & 1;
  }

  void Report() const {
    std::printf(R"({"cases":%lu,"inexact":%lu,"underflow":%lu,"overflow":%lu,)"
                R"("divideByZero":%lu,"invalid":%lu})"
                "\n",
                cases_, flags_[0], flags_[1], flags_[2], flags_[3], flags_[4]);
  }

 private:
  // Most operations start in the last cycle of the one before. Some start after
  // a pause, or after another that was killed at any point.
  void Disturb(const Case& operation) {
    if (random_() % 16 != 0) return;
    if (random_() % 2 == 0) {
      Start({!operation.sqrt, true, 0, random_(), random_()});
      for (uint64_t i = random_() % 29; i > 0; i--) Tick();
      unit_.kill_i = 1;
    }
    Tick();
    unit_.kill_i = 0;
    if (unit_.done_o) Fail(operation, "the one before it did not stop");
  }

  void Start(const Case& operation) {
    if (!unit_.ready_o) Fail(operation, "the unit is not ready");
    Present(operation);
    unit_.start_i = 1;
    Tick();
    unit_.start_i = 0;
    Present({!operation.sqrt, !operation.is_double, 0, random_(), random_()});
  }

  void Present(const Case& operation) {
    unit_.sqrt_i = operation.sqrt;
    unit_.double_i = operation.is_double;
    unit_.mode_i = operation.mode;
    unit_.a_i = operation.a;
    unit_.b_i = operation.b;
  }

  void Tick() {
    unit_.clk_i = 0;
    unit_.eval();
    unit_.clk_i = 1;
    unit_.eval();
  }

  [[noreturn]] static void Fail(const Case& operation, const char* reason) {
    std::fprintf(stderr, "%s.%c %" PRIx64 ", %" PRIx64 " in mode %lu: %s\n",
                 operation.sqrt ? "fsqrt" : "fdiv",
                 operation.is_double ? 'd' : 's', operation.a, operation.b,
                 operation.mode, reason);
    std::exit(1);
  }

  Vdonky_div_sqrt unit_;
  std::mt19937_64 random_;
  uint64_t cases_ = 0;
  uint64_t flags_[5] = {};
};

}  // namespace

int main(int argc, char** argv) {
  if (argc != 3) {
    std::fputs("usage: divider-test SEED RANDOM_CASES\n", stderr);
    return 2;
  }
  const uint64_t seed = std::strtoull(argv[1], nullptr, 0);
  Bench bench(seed);
  for (const bool is_double : {false, true}) {
    for (uint64_t mode = 0; mode < divider::kModes; mode++) {
      for (uint64_t i = 0; i < divider::kEdges; i++) {
        const uint64_t a = divider::Edge(is_double, i);
        bench.Check({true, is_double, mode, a, 0});
        for (uint64_t j = 0; j < divider::kEdges; j++) {
          bench.Check({false, is_double, mode, a, divider::Edge(is_double, j)});
        }
      }
    }
  }
  divider::Cases cases(seed);
  for (uint64_t i = std::strtoull(argv[2], nullptr, 0); i > 0; i--) {
    bench.Check(cases.Next());
  }
  bench.Report();
}
