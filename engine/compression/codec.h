// One stream of compression or decompression, by zlib or Brotli.
//
// A library may have to be left in the middle of a call: at a deadline, or when
// the tenant has no room for what it asks. So a codec records every block that
// its library allocates, and leaves by a jump. The library's state is then of
// no use, and the codec must be destroyed, which frees the blocks.
#ifndef DONKY_ENGINE_COMPRESSION_CODEC_H_
#define DONKY_ENGINE_COMPRESSION_CODEC_H_

#include <cstdint>
#include <functional>
#include <memory>
#include <span>
#include <unordered_map>

namespace donky::compression {

using Input = std::span<const uint8_t>;
using Output = std::span<uint8_t>;
// runtime/compression/codec.ts says what each mode takes.
using Parameters = std::span<const int32_t>;

// The numbers are those of Node's zlib.constants.
enum class Mode : uint8_t {
  kDeflate = 1,
  kInflate,
  kGzip,
  kGunzip,
  kDeflateRaw,
  kInflateRaw,
  kUnzip,
  kBrotliDecode,
  kBrotliEncode,
};

// The libraries count its bytes in an int.
constexpr size_t kMaxDictionarySize = size_t{1} << 30;

struct Status {
  // Any other is the library's code for an error.
  enum : uint8_t { kGoing, kEnded };
  int code = kGoing;
  const char* text = "";
};

class Codec {
 public:
  Codec(const Codec&) = delete;
  Codec& operator=(const Codec&) = delete;
  virtual ~Codec();

  // Returns false if `work` was left by a jump, so it must own nothing. Start()
  // and Run() can be called only from it.
  static bool Try(const std::function<void()>& work);

  // Returns false if the library refuses the parameters.
  virtual bool Start(Parameters parameters, Input dictionary) = 0;

  // Goes on until the stream ends or fails, the output is full, or the input is
  // used up. Both spans lose what was used. `flush` is the library's own.
  Status Run(int flush, Input* input, Output* output);

  // For what follows a flush. Only zlib's compression has a use for it.
  virtual bool SetLevel(int /*level*/, int /*strategy*/) { return true; }

  size_t allocated() const { return allocated_; }

 protected:
  Codec() = default;

  // The most input that the library gets between checks of the deadline.
  virtual size_t SliceSize() const = 0;

  // One call of the library. A `flush` of 0 is none.
  virtual Status Step(int flush, Input* input, Output* output) = 0;

  // For the library. `codec` is a Codec*. The result is never null.
  static void* Allocate(void* codec, size_t size);
  static void Free(void* codec, void* block);

  // A copy that lasts as long as the codec.
  Input Keep(Input bytes);

 private:
  std::unordered_map<void*, size_t> blocks_;
  size_t allocated_ = 0;
};

// Leaves Try() if the turn must end.
void CheckDeadline();

std::unique_ptr<Codec> NewZlibCodec(Mode mode);
std::unique_ptr<Codec> NewBrotliCodec(Mode mode);

uint32_t Crc32(uint32_t crc, Input bytes);

}  // namespace donky::compression

#endif  // DONKY_ENGINE_COMPRESSION_CODEC_H_
