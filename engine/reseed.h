// After a reset, Math.random() would repeat what followed the checkpoint.
#ifndef DONKY_ENGINE_RESEED_H_
#define DONKY_ENGINE_RESEED_H_

namespace donky {

// `crypto` needs nothing, because it takes every byte from the monitor.
void Reseed();

}  // namespace donky

#endif  // DONKY_ENGINE_RESEED_H_
