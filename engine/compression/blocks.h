// The memory of zlib and Brotli.
//
// In malloc's heap, the state of a few hundred dead streams would leave holes
// that stay charged to the tenant. So a block has pages of its own.
#ifndef DONKY_ENGINE_COMPRESSION_BLOCKS_H_
#define DONKY_ENGINE_COMPRESSION_BLOCKS_H_

#include <cstddef>

namespace donky::compression {

// As for a buffer, it returns null while the rest of V8 still has room, and
// only after it has collected garbage.
void* AllocateBlock(size_t size);
void FreeBlock(void* block, size_t size);

}  // namespace donky::compression

#endif  // DONKY_ENGINE_COMPRESSION_BLOCKS_H_
