// Keeps generated code unwritable except while V8 is writing it. V8 says when
// that is, through the hooks in v8-patches/.
//
// If the domain has a code key, every page of code carries it, and the monitor
// opens it for this context alone. Otherwise the pages that are being written
// are not executable meanwhile, so the thread that runs them must write them.
#ifndef DONKY_ALLOCATORS_CODE_ALLOCATOR_H_
#define DONKY_ALLOCATORS_CODE_ALLOCATOR_H_

#include <cstddef>
#include <cstdint>

namespace donky::code {

// What page permissions cover, in a domain with no code key. It is set before
// V8 starts.
enum Coverage : uint8_t { kNothing = 0, kWasm = 1, kEverything = 2 };
void Cover(Coverage coverage);

// Whether other threads may write Wasm's code.
bool AllowsThreads();

// For V8's reservations. The first is for JavaScript, and the rest for Wasm.
void Reserve(void* address, size_t size);

// In place of making pages writable and executable.
bool Commit(void* address, size_t size);
// For any other change to pages, which may have held code.
void Forget(void* address, size_t size);

}  // namespace donky::code

#endif  // DONKY_ALLOCATORS_CODE_ALLOCATOR_H_
