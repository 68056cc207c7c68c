#include <zlib.h>

#include <algorithm>

#include "engine/compression/codec.h"

namespace donky::compression {
namespace {

// At level 9, each byte can be compared with 4,096 earlier places.
constexpr size_t kDeflateSliceSize = 2048;
constexpr size_t kInflateSliceSize = size_t{64} * 1024;
// For work that is little more than a copy.
constexpr size_t kLargeSliceSize = size_t{1024} * 1024;

bool Compresses(Mode mode) {
  return mode == Mode::kDeflate || mode == Mode::kGzip ||
         mode == Mode::kDeflateRaw;
}

// zlib takes the format in the same argument as the window's size.
int WithFormat(int window_bits, Mode mode) {
  switch (mode) {
    case Mode::kGzip:
    case Mode::kGunzip:
      return window_bits + 16;
    case Mode::kUnzip:
      return window_bits + 32;
    case Mode::kDeflateRaw:
    case Mode::kInflateRaw:
      return -window_bits;
    default:
      return window_bits;
  }
}

class ZlibCodec final : public Codec {
 public:
  explicit ZlibCodec(Mode mode) : mode_(mode) {
    stream_.opaque = static_cast<Codec*>(this);
    stream_.zalloc = [](void* codec, uInt count, uInt size) {
      return Allocate(codec, size_t{count} * size);
    };
    stream_.zfree = Free;
  }

  bool Start(Parameters parameters, Input dictionary) override {
    if (parameters.size() != 4 || parameters[0] < 0 ||
        parameters[0] > MAX_WBITS) {
      return false;
    }
    level_ = parameters[1];
    const int bits = WithFormat(parameters[0], mode_);
    const int result = Compresses(mode_)
                           ? deflateInit2(&stream_, level_, Z_DEFLATED, bits,
                                          parameters[2], parameters[3])
                           : inflateInit2(&stream_, bits);
    return result == Z_OK && (dictionary.empty() || SetDictionary(dictionary));
  }

  bool SetLevel(int level, int strategy) override {
    if (!Compresses(mode_)) return true;
    PointAt({}, {});
    if (deflateParams(&stream_, level, strategy) != Z_OK) return false;
    level_ = level;
    return true;
  }

 private:
  size_t SliceSize() const override {
    if (!Compresses(mode_)) return kInflateSliceSize;
    return level_ == Z_NO_COMPRESSION ? kLargeSliceSize : kDeflateSliceSize;
  }

  bool SetDictionary(Input bytes) {
    const auto size = static_cast<uInt>(bytes.size());
    switch (mode_) {
      case Mode::kDeflate:
      case Mode::kDeflateRaw:
        return deflateSetDictionary(&stream_, bytes.data(), size) == Z_OK;
      case Mode::kInflateRaw:
        return inflateSetDictionary(&stream_, bytes.data(), size) == Z_OK;
      case Mode::kInflate:
      case Mode::kUnzip:
        // The data's header will say whether it is needed.
        dictionary_ = Keep(bytes);
        return true;
      default:
        // The gzip format has no dictionaries.
        return true;
    }
  }

  // zlib refuses a null pointer, even to nothing.
  void PointAt(Input input, Output output) {
    stream_.next_in = input.empty() ? &nothing_ : input.data();
    stream_.avail_in = static_cast<uInt>(input.size());
    stream_.next_out = output.empty() ? &nothing_ : output.data();
    stream_.avail_out = static_cast<uInt>(output.size());
  }

  int Inflate(int flush) {
    const int result = inflate(&stream_, flush);
    if (result != Z_NEED_DICT || dictionary_.empty()) return result;
    const auto size = static_cast<uInt>(dictionary_.size());
    return inflateSetDictionary(&stream_, dictionary_.data(), size) == Z_OK
               ? inflate(&stream_, flush)
               : Z_NEED_DICT;
  }

  Status Step(int flush, Input* input, Output* output) override {
    PointAt(*input, *output);
    const int result =
        Compresses(mode_) ? deflate(&stream_, flush) : Inflate(flush);
    *input = input->last(stream_.avail_in);
    *output = output->last(stream_.avail_out);
    if (result == Z_OK || result == Z_BUF_ERROR) return {Status::kGoing};
    if (result == Z_STREAM_END) return {Status::kEnded};
    if (result == Z_NEED_DICT) {
      return {result,
              dictionary_.empty() ? "Missing dictionary" : "Bad dictionary"};
    }
    return {result, stream_.msg != nullptr ? stream_.msg : zError(result)};
  }

  const Mode mode_;
  int level_ = 0;
  uint8_t nothing_ = 0;
  z_stream stream_{};
  Input dictionary_;
};

}  // namespace

std::unique_ptr<Codec> NewZlibCodec(Mode mode) {
  return std::make_unique<ZlibCodec>(mode);
}

uint32_t Crc32(uint32_t crc, Input bytes) {
  while (!bytes.empty()) {
    CheckDeadline();
    const size_t size = std::min(bytes.size(), kLargeSliceSize);
    crc = static_cast<uint32_t>(crc32_z(crc, bytes.data(), size));
    bytes = bytes.subspan(size);
  }
  return crc;
}

}  // namespace donky::compression
