#include "support/version.h"

namespace adagrow {

const char* GetVersion() { return ADAGROW_VERSION; }

}  // namespace adagrow
