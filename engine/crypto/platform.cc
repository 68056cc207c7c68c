#include "engine/crypto/platform.h"

#include <openssl/chacha.h>
#include <openssl/err.h>
#include <openssl/rand.h>
#include <openssl/sha.h>
#include <sys/random.h>

#include <csetjmp>
#include <cstring>

#include "crypto/bcm_support.h"
#include "crypto/internal.h"
#include "engine/stop.h"

namespace donky::crypto {
namespace {

// The monitor gives this many bytes in one reply.
constexpr size_t kSeedSize = 32;

// Comes before each of BoringSSL's allocations.
struct alignas(std::max_align_t) Block {
  size_t size;
  // In the list of those that an abandoned native frees. Null if it is in none.
  Block** link;
  Block* next;
};

Block* blocks = nullptr;
bool lasting = false;

jmp_buf* way_out = nullptr;
uint32_t abandoned_count = 0;

// Making an RSA key takes hundreds of requests for entropy, so a native asks
// the monitor only once. No snapshot is taken while a native runs.
struct {
  uint8_t key[kSeedSize];
  uint64_t uses;
} seed;

void* Allocate(size_t size) {
  void* memory = size <= PTRDIFF_MAX ? malloc(sizeof(Block) + size) : nullptr;
  // BoringSSL would take the failure for a bad key, or a bad signature.
  if (memory == nullptr) ExitOutOfMemory();
  auto* block = new (memory) Block{.size = size};
  if (!lasting) {
    block->link = &blocks;
    block->next = std::exchange(blocks, block);
    if (block->next != nullptr) block->next->link = &block->next;
  }
  return block + 1;
}

void Free(Block* block) {
  if (block->link != nullptr) {
    *block->link = block->next;
    if (block->next != nullptr) block->next->link = block->link;
  }
  // A larger block goes back to the monitor, and clearing it could take long.
  constexpr size_t kLargestCleared = size_t{1024} * 1024;
  if (block->size <= kLargestCleared) explicit_bzero(block + 1, block->size);
  free(block);
}

void GetRandom(std::span<uint8_t> bytes) {
  if (getrandom(bytes.data(), bytes.size(), 0) != std::ssize(bytes)) abort();
}

void Stretch(std::span<uint8_t> out) {
  if (way_out == nullptr) abort();
  if (seed.uses++ == 0) GetRandom(seed.key);
  uint8_t nonce[12] = {};
  memcpy(nonce, &seed.uses, sizeof seed.uses);
  std::ranges::fill(out, 0);
  CRYPTO_chacha_20(out.data(), out.data(), out.size(), seed.key, nonce, 0);
}

void Leave() {
  way_out = nullptr;
  explicit_bzero(&seed, sizeof seed);
}

}  // namespace

void RunStoppable(v8::FunctionCallback native, const CallInfo& info) {
  ERR_clear_error();
  jmp_buf here;
  if (setjmp(here) == 0) {
    way_out = &here;
    native(info);
    Leave();
    return;
  }
  Leave();
  // NOLINTNEXTLINE(clang-analyzer-unix.Malloc): Free() unlinks the block.
  while (blocks != nullptr) Free(blocks);
  ++abandoned_count;
  StopScript();
}

void CheckDeadline() {
  if (Stopping() && way_out != nullptr && !lasting) longjmp(*way_out, 1);
}

uint32_t AbandonedCount() { return abandoned_count; }

LastingMemory::LastingMemory() { lasting = true; }
LastingMemory::~LastingMemory() { lasting = false; }

void FillRandom(std::span<uint8_t> bytes) {
  if (bytes.size() <= kSeedSize) return GetRandom(bytes);
  ForEachSlice(bytes, [](std::span<uint8_t> slice) {
    return RAND_bytes(slice.data(), slice.size());
  });
}

}  // namespace donky::crypto

// NOLINTBEGIN(*-reserved-identifier): the compiler and the linker choose these.
extern "C" {

using donky::crypto::Block;

void* OPENSSL_memory_alloc(size_t size) {
  return donky::crypto::Allocate(size);
}

void OPENSSL_memory_free(void* memory) {
  donky::crypto::Free(static_cast<Block*>(memory) - 1);
}

size_t OPENSSL_memory_get_size(void* memory) {
  return (static_cast<Block*>(memory) - 1)->size;
}

void __sanitizer_cov_trace_pc() { donky::crypto::CheckDeadline(); }

// scrypt has all its memory cleared in one call.
void* __wrap_OPENSSL_calloc(size_t count, size_t each) {
  size_t size = 0;
  if (__builtin_mul_overflow(count, each, &size)) donky::ExitOutOfMemory();
  const std::span memory(static_cast<uint8_t*>(donky::crypto::Allocate(size)),
                         size);
  donky::crypto::ForEachSlice(memory, [](std::span<uint8_t> slice) {
    std::ranges::fill(slice, 0);
    return true;
  });
  return memory.data();
}

// Ed25519 hashes a whole message in one call.
int __real_SHA512_Update(SHA512_CTX* state, const void* data, size_t size);
int __wrap_SHA512_Update(SHA512_CTX* state, const void* data, size_t size) {
  const donky::Bytes bytes(static_cast<const uint8_t*>(data), size);
  return donky::crypto::ForEachSlice(bytes, [state](donky::Bytes slice) {
    return __real_SHA512_Update(state, slice.data(), slice.size());
  });
}

// These report that RDRAND has failed, so that every processor takes the path
// that the tests take.
int CRYPTO_rdrand(uint8_t* /*out*/) { return 0; }
int CRYPTO_rdrand_multiple8_buf(uint8_t* /*out*/, size_t /*size*/) { return 0; }

}  // extern "C"
// NOLINTEND(*-reserved-identifier)

// A snapshot or a checkpoint copies all of a domain's memory, so no state that
// decides a later random byte may outlive a native. BoringSSL is refused a
// place for its generator, and so seeds one on the stack for each request.
namespace bssl {
namespace {

void* thread_locals[NUM_OPENSSL_THREAD_LOCALS];

}  // namespace

void* CRYPTO_get_thread_local(thread_local_data_t index) {
  return thread_locals[index];
}

int CRYPTO_set_thread_local(thread_local_data_t index, void* value,
                            thread_local_destructor_t /*destructor*/) {
  if (index == OPENSSL_THREAD_LOCAL_RAND) return 0;
  thread_locals[index] = value;
  return 1;
}

// It is of no use to a generator that does not outlive its request.
uint64_t CRYPTO_get_fork_generation() { return 1; }

void CRYPTO_sysrand(uint8_t* out, size_t size) {
  donky::crypto::Stretch({out, size});
}

void CRYPTO_once(CRYPTO_once_t* once, void (*start)()) {
  if (std::exchange(*once, 1) == 0) start();
}

void StaticMutex::LockRead() {}
void StaticMutex::UnlockRead() {}
void StaticMutex::LockWrite() {}
void StaticMutex::UnlockWrite() {}
Mutex::~Mutex() {}

}  // namespace bssl
