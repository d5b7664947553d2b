// An exception that carries an HTTP status code.
#pragma once

#include <string>

#include "adagrow/error.h"

namespace adagrow {

/// A client error with a status other than 400. Every other InputError maps to 400.
class HttpError : public InputError {
 public:
  static constexpr int kForbidden = 403;
  static constexpr int kNotFound = 404;
  static constexpr int kMethodNotAllowed = 405;
  static constexpr int kContentTooLarge = 413;
  static constexpr int kUnsupportedMediaType = 415;

  HttpError(int status, const std::string& message) : InputError(message), status_(status) {}

  [[nodiscard]] int status() const { return status_; }

 private:
  int status_;
};

}  // namespace adagrow
