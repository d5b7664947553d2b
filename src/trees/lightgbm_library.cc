#include "trees/lightgbm_library.h"

#include <LightGBM/c_api.h>
#include <dlfcn.h>

#include <atomic>
#include <stdexcept>
#include <string>

#include "support/private_library.h"

namespace adagrow {
namespace {

std::atomic<bool> uses_private_lightgbm_copy = true;

void* OpenLightGbmLibrary() {
  Dl_info linked_library{};
  if (dladdr(reinterpret_cast<void*>(&LGBM_BoosterCreate), &linked_library) == 0)
    throw std::runtime_error("cannot find the file of LightGBM's shared library");
  return uses_private_lightgbm_copy ? LoadPrivateLibraryCopy(linked_library.dli_fname)
                                    : dlopen(linked_library.dli_fname, RTLD_NOW | RTLD_NOLOAD);
}

}  // namespace

void* FindLightGbmFunction(const char* name) {
  static void* const library = OpenLightGbmLibrary();
  void* const function = dlsym(library, name);
  if (function == nullptr)
    throw std::runtime_error(std::string("LightGBM's shared library has no function ") + name);
  return function;
}

void DisablePrivateLightGbmCopy() { uses_private_lightgbm_copy = false; }

}  // namespace adagrow
