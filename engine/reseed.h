// After a reset, and in each clone, Math.random() would give the same numbers.
#ifndef DONKY_ENGINE_RESEED_H_
#define DONKY_ENGINE_RESEED_H_

namespace donky {

// `crypto` needs nothing, because it takes every byte from the monitor.
void Reseed();

}  // namespace donky

#endif  // DONKY_ENGINE_RESEED_H_
