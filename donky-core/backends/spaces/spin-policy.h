// Whether a context that has returned should spin for its next call. Pure.
//
// A call that finds the context spinning is ten times as fast as one that must
// wake it. But a spin that no call ends takes a core from other tenants and
// from the host. So a context spins only if its caller has called it twice in a
// row, and ever more seldom while its spins come to nothing.
#ifndef DONKY_BACKENDS_SPACES_SPIN_POLICY_H_
#define DONKY_BACKENDS_SPACES_SPIN_POLICY_H_

namespace donky::spaces {

class SpinPolicy {
 public:
  // `repeated` is whether the caller's previous call was to this context too.
  void Called(bool repeated) { repeated_ = repeated; }

  // Once for each return.
  bool ShouldSpin() {
    if (!repeated_ || skips_ == 0) return repeated_;
    skips_--;
    return false;
  }

  void Spun(bool rewarded) {
    if (rewarded) {
      misses_ = 0;
    } else {
      if (misses_ < kMaxMisses) misses_++;
      skips_ = (1 << misses_) >> kFreeMisses;
    }
  }

 private:
  // Each burst of calls ends in a miss, so the first few cost nothing.
  static constexpr int kFreeMisses = 4;
  static constexpr int kMaxMisses = kFreeMisses + 6;

  bool repeated_ = false;
  int misses_ = 0;
  int skips_ = 0;
};

}  // namespace donky::spaces

#endif  // DONKY_BACKENDS_SPACES_SPIN_POLICY_H_
