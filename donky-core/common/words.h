// Copying what a call carries, on either side of the gate.
//
// An assignment may become a call of memcpy(), which an image cannot make
// before it is relocated, or alternate loads and stores, which stalls an
// in-order core.
#ifndef DONKY_COMMON_WORDS_H_
#define DONKY_COMMON_WORDS_H_

#include "donky/abi.h"

namespace donky {

inline void Copy(donky_words* to, const donky_words& from) {
  const auto& [a, b, c, d, e, f] = from.word;
  *to = {{a, b, c, d, e, f}};
}

inline void Copy(donky_message* to, const donky_message& from) {
  const auto& [a, b, c, d, e, f] = from.words.word;
  *to = {from.kind, from.serial, from.entry, from.peer, {{a, b, c, d, e, f}}};
}

}  // namespace donky

#endif  // DONKY_COMMON_WORDS_H_
