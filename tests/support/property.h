#pragma once

#include <gtest/gtest.h>
#include <rapidcheck.h>

// A RapidCheck property inside a GoogleTest test. CTest fixes the seed through RC_PARAMS.
#define EXPECT_PROPERTY(...) EXPECT_TRUE(rc::check(__VA_ARGS__))
