// Trains on a table in memory, and predicts from the saved model.  Usage: example_train DIR
#include <adagrow/adagrow.h>

#include <iostream>
#include <vector>

int main(int argc, char** argv) {
  if (argc != 2) {
    std::cerr << "usage: example_train MODEL_DIR\n";
    return 2;
  }
  std::vector<double> area;
  std::vector<double> rent;
  adagrow::Column district("district");
  for (int i = 0; i < 300; ++i) {
    const bool central = i % 3 == 0;
    area.push_back(30 + (i % 100));
    district.Append(central ? "centre" : "suburb");
    rent.push_back(area.back() * (central ? 20 : 12));
  }
  const adagrow::Table flats({{"area", area}, district, {"rent", rent}});
  adagrow::Train(flats, argv[1], {.label = "rent", .preset = adagrow::Preset::kFast});

  const adagrow::Model model = adagrow::Model::Load(argv[1]);
  const adagrow::Table new_flats({{"district", {"centre", "suburb"}}, {"area", {50.0, 100.0}}});
  std::cout << adagrow::ToCsv(model.Predict(new_flats));
}
