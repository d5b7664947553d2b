// Trains with the options of a TOML file, and prints one line per iteration with its CPU seconds,
// including building, selection and saving.  Usage: bench_iterations DATA CONFIG MODEL_DIR
#include <adagrow/adagrow.h>

#include <ctime>
#include <iostream>
#include <utility>

int main(int argc, char** argv) {
  if (argc != 4) {
    std::cerr << "usage: bench_iterations DATA CONFIG MODEL_DIR\n";
    return 2;
  }
  adagrow::TrainOptions options;
  adagrow::ReadConfig(argv[2], options);
  std::clock_t last_time = 0;
  const auto restart_timer = [&] {
    const std::clock_t now = std::clock();
    return static_cast<double>(now - std::exchange(last_time, now)) / CLOCKS_PER_SEC;
  };
  adagrow::Train(
      {argv[1]}, argv[3], options,
      {.on_start = [&](const auto& /*report*/) { restart_timer(); },
       .on_commit = [&](const auto& /*report*/) { std::cout << restart_timer() << '\n'; }});
}
