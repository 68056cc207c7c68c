// The divider in its place in the core. test/divider has the bulk of the cases.
#include "hw/test/directed/harness.h"
#include "hw/test/divider/cases.h"

TEST(both, "fdiv and fsqrt agree with SoftFloat in every rounding mode") {
  divider::Cases cases(1);
  for (int i = 0; i < 300; i++) {
    const divider::Case operation = cases.Next();
    const uint64_t code = CODE(R"(
      .irp op, "fdiv.s ft0, ft0, ft1", "fdiv.d ft0, ft0, ft1", "fsqrt.s ft0, ft0", "fsqrt.d ft0, ft0"
        fscsr a2; fmv.d.x ft0, a0; fmv.d.x ft1, a1; \op; fmv.x.d a0, ft0; ebreak
      .endr)");
    const uint64_t index = 2 * operation.sqrt + operation.is_double;
    const divider::Result expected = divider::Reference(operation);
    const Outcome outcome = Run(Domain(), code + 24 * index, operation.a,
                                operation.b, operation.mode << 5);
    EXPECT(outcome.a0, expected.bits);
    EXPECT(READ_CSR(fflags), expected.flags);
  }
}

TEST(both, "divisions queue up among other operations") {
  // sqrt(144 / 4) + 144 / (4 * 4) + (144 + 4)
  const uint64_t code = CODE(R"(
    fcvt.d.l ft0, a0, rne; fcvt.d.l ft1, a1, rne; fmul.d ft3, ft1, ft1, rne
    fdiv.d ft2, ft0, ft1, rne; fdiv.d ft3, ft0, ft3, rne
    fadd.d ft4, ft0, ft1, rne; fsqrt.d ft2, ft2, rne
    fadd.d ft3, ft3, ft4, rne; fadd.d ft2, ft2, ft3, rne
    fcvt.l.d a0, ft2, rne)");
  for (int round = 0; round < 2; round++) {
    EXPECT(Run(Domain(), code, 144, 4).a0, 6 + 9 + 148);
  }
}

TEST(both, "a division behind a trap leaves no result and no flag") {
  const uint64_t code = CODE(R"(
    fscsr zero; fcvt.d.l ft0, a0; fmv.d.x ft1, zero
    ld t0, 0(zero); fdiv.d ft0, ft0, ft1)");
  for (int round = 0; round < 2; round++) {
    EXPECT(Run(Domain(), code, 81).trap, ToSupervisor(kLoadPageFault));
    EXPECT(Run(Domain(), CODE("fsqrt.d ft0, ft0; fcvt.l.d a0, ft0")).a0, 9);
    EXPECT(READ_CSR(fflags), 0);
  }
}
