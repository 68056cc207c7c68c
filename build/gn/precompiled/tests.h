#include <gtest/gtest.h>

#include <filesystem>
#include <future>
#include <random>

#include "build/gn/precompiled/std.h"
