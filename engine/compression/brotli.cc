#include <brotli/decode.h>
#include <brotli/encode.h>

#include "engine/compression/codec.h"

namespace donky::compression {
namespace {

constexpr size_t kDecoderSliceSize = size_t{16} * 1024;

// A parameter's index is its key, and -1 leaves the default.
template <typename State, typename Key>
bool SetEach(BROTLI_BOOL (*set)(State*, Key, uint32_t), State* state,
             Parameters parameters, Key last) {
  for (uint32_t key = 0; key < parameters.size(); ++key) {
    if (parameters[key] == -1) continue;
    const auto value = static_cast<uint32_t>(parameters[key]);
    if (key > last || set(state, static_cast<Key>(key), value) == 0) {
      return false;
    }
  }
  return true;
}

// Brotli moves a pointer and a count, where a codec moves a span.
template <typename Byte>
struct Cursor {
  explicit Cursor(std::span<Byte> span)
      : next(span.data()), left(span.size()) {}
  Byte* next;
  size_t left;
};

class Encoder final : public Codec {
 public:
  bool Start(Parameters parameters, Input dictionary) override {
    state_ =
        BrotliEncoderCreateInstance(Allocate, Free, static_cast<Codec*>(this));
    if (!SetEach(BrotliEncoderSetParameter, state_, parameters,
                 BROTLI_PARAM_NDIRECT))
      return false;
    if (dictionary.empty()) return true;
    const BrotliEncoderPreparedDictionary* prepared =
        BrotliEncoderPrepareDictionary(
            BROTLI_SHARED_DICTIONARY_RAW, dictionary.size(),
            Keep(dictionary).data(), BROTLI_MAX_QUALITY, Allocate, Free,
            static_cast<Codec*>(this));
    return prepared != nullptr &&
           BrotliEncoderAttachPreparedDictionary(state_, prepared) != 0;
  }

 private:
  // It checks the deadline itself. See brotli-checks.h.
  size_t SliceSize() const override { return SIZE_MAX; }

  Status Step(int flush, Input* input, Output* output) override {
    // Brotli would loop for ever on any other.
    if (flush < 0 || flush > BROTLI_OPERATION_EMIT_METADATA) return {-1};
    Cursor in(*input);
    Cursor out(*output);
    const BROTLI_BOOL ok = BrotliEncoderCompressStream(
        state_, static_cast<BrotliEncoderOperation>(flush), &in.left, &in.next,
        &out.left, &out.next, nullptr);
    *input = input->last(in.left);
    *output = output->last(out.left);
    if (ok == 0) return {-1};
    return {BrotliEncoderIsFinished(state_) != 0 ? Status::kEnded
                                                 : Status::kGoing};
  }

  BrotliEncoderState* state_ = nullptr;
};

class Decoder final : public Codec {
 public:
  bool Start(Parameters parameters, Input dictionary) override {
    state_ =
        BrotliDecoderCreateInstance(Allocate, Free, static_cast<Codec*>(this));
    return SetEach(BrotliDecoderSetParameter, state_, parameters,
                   BROTLI_DECODER_PARAM_LARGE_WINDOW) &&
           (dictionary.empty() ||
            BrotliDecoderAttachDictionary(state_, BROTLI_SHARED_DICTIONARY_RAW,
                                          dictionary.size(),
                                          Keep(dictionary).data()) != 0);
  }

 private:
  size_t SliceSize() const override { return kDecoderSliceSize; }

  Status Step(int /*flush*/, Input* input, Output* output) override {
    Cursor in(*input);
    Cursor out(*output);
    const BrotliDecoderResult result = BrotliDecoderDecompressStream(
        state_, &in.left, &in.next, &out.left, &out.next, nullptr);
    *input = input->last(in.left);
    *output = output->last(out.left);
    if (result == BROTLI_DECODER_RESULT_SUCCESS) return {Status::kEnded};
    if (result != BROTLI_DECODER_RESULT_ERROR) return {Status::kGoing};
    const BrotliDecoderErrorCode error = BrotliDecoderGetErrorCode(state_);
    return {error, BrotliDecoderErrorString(error)};
  }

  BrotliDecoderState* state_ = nullptr;
};

}  // namespace

std::unique_ptr<Codec> NewBrotliCodec(Mode mode) {
  if (mode == Mode::kBrotliEncode) return std::make_unique<Encoder>();
  return std::make_unique<Decoder>();
}

}  // namespace donky::compression

// NOLINTNEXTLINE(*-reserved-identifier): the compiler chooses the name.
extern "C" void __cyg_profile_func_enter_bare() {
  donky::compression::CheckDeadline();
}
