#include "engine/compression/codec.h"

#include <algorithm>
#include <csetjmp>

#include "engine/compression/blocks.h"
#include "engine/stop.h"

namespace donky::compression {
namespace {

// Filling it takes about a millisecond.
constexpr size_t kOutputSliceSize = size_t{256} * 1024;

// No script runs inside Try(), so it is never nested.
std::jmp_buf* way_out = nullptr;

// NOLINTNEXTLINE(*-avoid-setjmp-longjmp): the frames between are C's.
[[noreturn]] void Leave() { std::longjmp(*way_out, 1); }

}  // namespace

Codec::~Codec() {
  for (const auto& [block, size] : blocks_) FreeBlock(block, size);
}

bool Codec::Try(const std::function<void()>& work) {
  std::jmp_buf here;
  way_out = &here;
  // NOLINTNEXTLINE(*-avoid-setjmp-longjmp): see Leave().
  if (setjmp(here) != 0) {
    way_out = nullptr;
    return false;
  }
  work();
  way_out = nullptr;
  return true;
}

Status Codec::Run(int flush, Input* input, Output* output) {
  for (;;) {
    CheckDeadline();
    const size_t offered = std::min(input->size(), SliceSize());
    const size_t room = std::min(output->size(), kOutputSliceSize);
    Input in = input->first(offered);
    Output out = output->first(room);
    const Status status = Step(offered == input->size() ? flush : 0, &in, &out);
    *input = input->subspan(offered - in.size());
    *output = output->subspan(room - out.size());

    const bool starved = input->empty() && !out.empty();
    const bool stuck = in.size() == offered && out.size() == room;
    if (status.code != Status::kGoing || output->empty() || starved || stuck) {
      return status;
    }
  }
}

void* Codec::Allocate(void* codec, size_t size) {
  void* block = AllocateBlock(size);
  if (block == nullptr) Leave();
  auto* self = static_cast<Codec*>(codec);
  self->blocks_[block] = size;
  self->allocated_ += size;
  return block;
}

void Codec::Free(void* codec, void* block) {
  if (block == nullptr) return;
  auto* self = static_cast<Codec*>(codec);
  const size_t size = self->blocks_.extract(block).mapped();
  self->allocated_ -= size;
  FreeBlock(block, size);
}

Input Codec::Keep(Input bytes) {
  auto* copy = static_cast<uint8_t*>(Allocate(this, bytes.size()));
  std::ranges::copy(bytes, copy);
  return {copy, bytes.size()};
}

void CheckDeadline() {
  if (Stopping()) Leave();
}

}  // namespace donky::compression
