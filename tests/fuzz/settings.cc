// Fuzz targets for device strings and TF_CONFIG.
#include "adagrow/run_config.h"
#include "support/json.h"
#include "tests/fuzz/targets.h"

namespace adagrow::fuzz {

void FuzzDeviceString(std::string_view bytes) {
  DeviceSpec device;
  if (!TryRun([&] { device = DeviceSpec::Parse(bytes); })) return;
  AssertTrue(DeviceSpec::Parse(device.ToString()) == device, "the canonical string round-trips");
}

void FuzzTfConfig(std::string_view bytes) {
  constexpr std::string_view kExamplePrefix = "Example of a valid value: ";
  TfConfig config;
  try {
    config = TfConfig::Parse(bytes);
  } catch (const ConfigError& error) {
    const std::string_view message = error.what();
    const size_t example_offset = message.rfind(kExamplePrefix);
    AssertTrue(example_offset != std::string::npos, "the error message ends with an example");
    config = TfConfig::Parse(message.substr(example_offset + kExamplePrefix.size()));
  }
  AssertTrue(Json::accept(ToJson(config)), "the resolved config serializes to valid JSON");
  TryRun([&] { std::ignore = RunConfig({}, config); });
}

}  // namespace adagrow::fuzz
