#pragma once

#include <gtest/gtest.h>

#include <string_view>

#include "base/error.h"

namespace forebay {

// Whether `action` throws an Error of this kind, with `words` in its message.
template <typename Action>
testing::AssertionResult FailsWith(ErrorKind kind, std::string_view words, Action action) {
  try {
    action();
  } catch (const Error& error) {
    if (error.kind() == kind && std::string_view(error.what()).contains(words)) return testing::AssertionSuccess();
    return testing::AssertionFailure() << "it failed with kind " << static_cast<int>(error.kind()) << ": "
                                       << error.what();
  }
  return testing::AssertionFailure() << "it did not fail";
}

}  // namespace forebay
