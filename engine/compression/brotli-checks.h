// Comes before each file of Brotli's encoder, to make it stop at a deadline.
//
// The encoder works on megabytes at a time, however little it is given in one
// call, and that can take seconds. So the compiler makes each of its functions
// call CheckDeadline(). The long loops that call no function all have an
// assertion, which this turns into the same check.
#ifndef DONKY_ENGINE_COMPRESSION_BROTLI_CHECKS_H_
#define DONKY_ENGINE_COMPRESSION_BROTLI_CHECKS_H_

// NOLINTNEXTLINE(*-reserved-identifier): the compiler chooses the name.
void __cyg_profile_func_enter_bare(void);

static unsigned char assertions_passed;

#undef BROTLI_DCHECK
#define BROTLI_DCHECK(condition) \
  (++assertions_passed == 0 ? __cyg_profile_func_enter_bare() : (void)0)

#endif  // DONKY_ENGINE_COMPRESSION_BROTLI_CHECKS_H_
