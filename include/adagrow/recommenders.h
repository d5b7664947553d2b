// Builders of click-through rate (CTR) models: Wide & Deep, DeepFM, DCNv2 and MMoE.
// docs/reference/streaming.md describes each architecture.
#pragma once

#include <string>
#include <vector>

#include "adagrow/stream_options.h"
#include "adagrow/subnetwork.h"

namespace adagrow {

struct RecommenderSpec {
  CtrArchitecture kind = CtrArchitecture::kDeepFm;
  std::vector<size_t> hidden_units = {256, 128, 64};  ///< At least one layer.
  Activation activation = Activation::kRelu;
  float dropout = 0;
  InputOptions numeric_inputs;
  FieldOptions fields = {.range = 0.02F};
  size_t cross_layer_count = 2;  ///< DCNv2 only.
  size_t cross_rank = 32;        ///< The rank of each cross layer's weight matrix.
  size_t expert_count = 4;       ///< MMoE only. `hidden_units` are divided among the experts.
  TrainOpSpec train_op = {.optimizer = OptimizerSpec{.kind = OptimizerKind::kAdam}};
  Scalars shared;  ///< Copied to `Subnetwork::shared`.
};

class RecommenderBuilder final : public Builder {
 public:
  RecommenderBuilder(std::string name, RecommenderSpec spec)
      : name_(std::move(name)), spec_(std::move(spec)) {}

  [[nodiscard]] std::string name() const override { return name_; }
  [[nodiscard]] Subnetwork BuildSubnetwork(const BuildContext& context) const override;
  [[nodiscard]] TrainOpSpec BuildSubnetworkTrainOp(const BuildContext& /*context*/) const override {
    return spec_.train_op;
  }

 private:
  std::string name_;
  RecommenderSpec spec_;
};

}  // namespace adagrow
