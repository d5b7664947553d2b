// CPU floating-point mode, instruction set detection and peak throughput measurement.
#pragma once

#include <cstdint>
#include <string_view>

namespace adagrow {

/// Makes the current thread treat subnormal floats as zero until destruction. The optimizer state
/// of an unused weight decays into the subnormal range, where many CPUs are 100 times slower.
class ScopedFlushSubnormals {
 public:
  ScopedFlushSubnormals();
  ~ScopedFlushSubnormals();
  ScopedFlushSubnormals(const ScopedFlushSubnormals&) = delete;
  ScopedFlushSubnormals& operator=(const ScopedFlushSubnormals&) = delete;

 private:
  uint32_t previous_mode_ = 0;
};

/// Returns the name of the instruction set that the element-wise kernels use on this CPU.
[[nodiscard]] std::string_view GetInstructionSet();

/// Runs `iteration_count` iterations of independent in-register multiply-adds and returns the FLOP
/// count. Timing the call measures the core's peak throughput.
double RunMultiplyAdds(uint64_t iteration_count);

}  // namespace adagrow
