// The exception for invalid user input.
#pragma once

#include <stdexcept>

namespace adagrow {

/// An error in the caller's data, options or model directory. The message states the cause and,
/// if there is one, the fix.
class InputError : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

}  // namespace adagrow
