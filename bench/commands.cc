// Prints the seconds that the library takes for one command. The label column is y.
// Usage: bench_commands COMMAND MODEL_DIR DATA
#include <adagrow/adagrow.h>

#include <chrono>
#include <functional>
#include <iostream>
#include <map>

#include "features/pipeline.h"

int main(int argc, char** argv) {
  using namespace adagrow;
  if (argc != 4) {
    std::cerr << "usage: bench_commands COMMAND MODEL_DIR DATA\n";
    return 2;
  }
  const std::filesystem::path directory = argv[2];
  const std::vector<std::filesystem::path> files = {argv[3]};
  const TrainOptions options{.label = "y", .preset = Preset::kFast, .overwrite = true};
  const auto load = [&] { return Model::Load(directory); };
  const auto explain = [&](const Model& model) { std::ignore = model.Explain(model.Read(files)); };
  const std::map<std::string, std::function<void()>> commands = {
      {"read", [&] { std::ignore = ReadTable(files); }},
      {"infer",
       [&] { std::ignore = FeaturePipeline::Fit(ReadTable(files), GetDataOptions(options)); }},
      {"train", [&] { Train(files, directory, options); }},
      {"predict", [&] { std::ignore = load().Predict(ReadTable(files)); }},
      {"explain", [&] { explain(load()); }},
      {"evaluate", [&] { std::ignore = EvaluateFiles(load(), files); }},
      {"importance", [&] { std::ignore = load().MeasureImportance(ReadTable(files)); }},
      {"inspect", [&] { std::ignore = ToHtml(InspectModel(directory), "model"); }},
      {"export", [&] { std::ignore = ToOnnx(load()); }},
      {"distill", [&] {
         Distill(load(), files, directory / "student",
                 {.preset = Preset::kFast, .overwrite = true});
       }}};
  const auto start = std::chrono::steady_clock::now();
  commands.at(argv[1])();
  std::cout << std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count()
            << '\n';
}
