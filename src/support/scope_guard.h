// A scope guard for cleanup code.
#pragma once

#include <utility>

namespace adagrow {

/// Calls `function` on destruction.
template <class Function>
class ScopeGuard {
 public:
  explicit ScopeGuard(Function function) : function_(std::move(function)) {}
  ScopeGuard(const ScopeGuard&) = delete;
  ScopeGuard& operator=(const ScopeGuard&) = delete;
  ~ScopeGuard() { function_(); }

 private:
  Function function_;
};

}  // namespace adagrow
