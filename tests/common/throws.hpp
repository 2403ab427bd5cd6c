#pragma once

#include <exception>
#include <string>

#include <gmock/gmock.h>

/// Expects the statement to throw an exception whose message contains `text`.
#define EXPECT_ERROR(statement, text) \
  EXPECT_THAT([&] { statement; },     \
              ::testing::ThrowsMessage<std::exception>(::testing::HasSubstr(text)))
