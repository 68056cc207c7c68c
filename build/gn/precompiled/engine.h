#include "build/gn/precompiled/std.h"
#include "v8.h"
