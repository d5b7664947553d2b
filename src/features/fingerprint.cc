#include "features/fingerprint.h"

#ifdef ADAGROW_HAS_FARMHASH
#include <farmhash.h>
#else
#include "support/throw_input_error.h"
#endif

namespace adagrow {

#ifdef ADAGROW_HAS_FARMHASH
bool HasFarmHash() { return true; }

uint64_t ComputeFingerprint64(std::string_view bytes) {
  return util::Fingerprint64(bytes.data(), bytes.size());
}
#else
bool HasFarmHash() { return false; }

uint64_t ComputeFingerprint64(std::string_view /*bytes*/) {
  ThrowInputError(
      "this adagrow was built without FarmHash, which hashed and crossed features and "
      "num_oov_buckets require; install libfarmhash-dev and rebuild");
}
#endif

}  // namespace adagrow
