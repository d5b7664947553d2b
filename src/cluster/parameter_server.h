// A parameter server: holds variables and their optimizers, and applies gradients on arrival.
//
// A request consists of its kind, its iteration, and entries up to the end of the message. A reply
// consists of a flag, false if that iteration is over, and one entry for each request entry.
#pragma once

#include <map>
#include <shared_mutex>

#include "cluster/rendezvous.h"
#include "nn/optimizer.h"

namespace adagrow {

/// Each comment gives the format of a request entry and of its reply entry.
enum class VariableRequestKind : uint8_t {
  kCreate,  ///< VariableSpec -> nothing. Removes the variables of other iterations.
  kWrite,   ///< VariableChunk, values -> nothing
  kRead,    ///< VariableChunk -> values
  kPull,    ///< VariableSelection, row indices -> VariableStatus, the rows' weights
  kPush,    ///< VariableSelection, row indices, the rows' gradient -> VariableStatus
};

struct VariableSpec {
  size_t id = 0;
  size_t row_count = 0;
  size_t column_count = 0;
  OptimizerSpec optimizer;
  float rate_factor = 1;
  float decay_factor = 1;
  float epsilon = 0;
  size_t step_count = 0;
  size_t max_steps = 0;  ///< 0 for no limit.
};

/// Consecutive rows of the weights (`array_index` 0) or of an optimizer moment (1 or 2).
struct VariableChunk {
  size_t id = 0;
  size_t array_index = 0;
  size_t first_row = 0;
  size_t row_count = 0;
};

struct VariableSelection {
  enum class RowMode : uint8_t { kNone, kIndexed, kAll };

  size_t id = 0;
  RowMode row_mode = RowMode::kNone;
  uint32_t should_freeze = 0;  ///< If nonzero, the variable ignores this and all later gradients.
  size_t index_count = 0;
};

struct VariableStatus {
  size_t step_count = 0;
  size_t is_frozen = 0;
};

class ParameterServer {
 public:
  [[nodiscard]] static std::string GetEndpointName(const std::string& task) {
    return "variables-" + task;
  }

  explicit ParameterServer(const Rendezvous& rendezvous);

  /// Thread-safe. Throws a std::runtime_error if `request` is malformed.
  void HandleRequest(Message& request, Message& reply);

 private:
  struct StoredVariable {
    explicit StoredVariable(const VariableSpec& variable_spec);

    std::mutex mutex;
    VariableSpec spec;
    Matrix weights;
    TableOptimizer optimizer;
    bool is_frozen = false;
  };

  void CreateVariables(size_t iteration, Message& request);
  [[nodiscard]] StoredVariable& GetVariable(size_t id);
  [[nodiscard]] MatrixView GetChunkView(const VariableChunk& chunk);
  void HandlePullOrPush(VariableRequestKind kind, Message& request, Message& reply);

  std::shared_mutex mutex_;
  size_t iteration_ = SIZE_MAX;
  std::map<size_t, StoredVariable> variables_;
  ConnectionListener listener_;  ///< Declared last, so that its threads are joined first.
};

}  // namespace adagrow
