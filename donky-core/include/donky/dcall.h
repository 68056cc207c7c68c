// Typed dcalls for C++20, with exceptions. docs/c-api.md is the guide.
//
//   constexpr donky::Dcall<int(int, int)> kAdd{1};         // Both sides.
//
//   donky::Serve(kAdd, [](int a, int b) { return a + b; });  // The image.
//   donky_serve(nullptr);
//
//   donky::Sandbox sandbox("./image", options);            // The host.
//   int sum = kAdd(sandbox, 1, 2);
//
// The other way, the host has `sandbox.Serve(kAdd, ...)` and the image calls
// `kAdd(donky::kHost, 1, 2)`. Everything is in the headers and none of it is
// part of the monitor.
#ifndef DONKY_DCALL_H_
#define DONKY_DCALL_H_

#include "donky/dcall/guest.h"
#include "donky/dcall/host.h"

#endif  // DONKY_DCALL_H_
