// Buffer's encodings, comparison and search. runtime/types/node.d.ts describes
// each function. A range is cut to fit its view.
#ifndef DONKY_ENGINE_NODE_BYTES_H_
#define DONKY_ENGINE_NODE_BYTES_H_

#include "engine/values.h"

namespace donky::node {

using View = v8::Local<v8::ArrayBufferView>;

Value BytesToText(View view, uint32_t encoding, double start, double end);
double TextToBytes(View view, uint32_t encoding, double start, double end,
                   String text);
bool IsValidText(View view, uint32_t encoding);
int32_t CompareBytes(View first, View second);
std::optional<double> FindBytes(View view, View wanted, double from,
                                bool forwards, bool even);
void SwapBytes(View view, uint32_t size);

}  // namespace donky::node

#endif  // DONKY_ENGINE_NODE_BYTES_H_
