#include "storage/safetensors.h"

#include <array>
#include <bit>
#include <utility>

#include "storage/json_archive.h"
#include "support/alignment.h"
#include "support/json.h"
#include "support/text.h"
#include "support/throw_input_error.h"

namespace adagrow {

namespace {

constexpr const char* kMetadataKey = "__metadata__";

/// Returns the two integers of `key` in `entry`, the header entry of the tensor `name`.
std::pair<size_t, size_t> ReadSizePair(const nlohmann::json& entry, const char* key,
                                       const std::string& name) {
  const nlohmann::json& pair = entry.at(key);
  if (!pair.is_array() || pair.size() != 2 || !pair[0].is_number_unsigned() ||
      !pair[1].is_number_unsigned()) {
    ThrowInputError("the tensor {} has an invalid {}; expected 2 non-negative integers",
                    Quote(name), key);
  }
  return {pair[0].get<size_t>(), pair[1].get<size_t>()};
}

}  // namespace

static_assert(std::endian::native == std::endian::little, "safetensors is little-endian");

void EncodeSafetensors(const Snapshot& snapshot, const WriteCallback& write) {
  constexpr size_t kChunkFloatCount = size_t{64} << 10;
  std::map<std::string, DeferredMatrix> tensors = snapshot.deferred_arrays;
  for (const auto& [name, tensor] : snapshot.arrays)
    tensors[name] = DeferredMatrix::FromView(tensor);
  // Json finds a key by linear search, which is too slow for many tensors, so entries are appended.
  Json index = Json::object();
  auto& entries = index.get_ref<Json::object_t&>();
  entries.reserve(tensors.size() + 1);
  if (!snapshot.values.empty()) {
    Json values;
    JsonArchive::ForWriting(values).Write(snapshot.values);
    index[kMetadataKey]["values"] = FormatCompactJson(values);
  }
  size_t end = 0;
  for (const auto& [name, tensor] : tensors) {
    const size_t start = std::exchange(end, end + (tensor.rows * tensor.columns * sizeof(float)));
    entries.emplace_back(name, Json{{"data_offsets", {start, end}},
                                    {"dtype", "F32"},
                                    {"shape", {tensor.rows, tensor.columns}}});
  }
  std::string header = FormatCompactJson(index);
  header.resize(RoundUp(header.size(), sizeof(uint64_t)), ' ');
  const auto header_size =
      std::bit_cast<std::array<char, sizeof(uint64_t)>>(uint64_t{header.size()});
  write(std::string(header_size.begin(), header_size.end()) + header);
  std::vector<float> chunk;
  for (const auto& [name, tensor] : tensors) {
    const size_t size = tensor.rows * tensor.columns;
    for (size_t first = 0; first < size; first += kChunkFloatCount) {
      chunk.resize(std::min(kChunkFloatCount, size - first));
      tensor.read(first, chunk);
      write({reinterpret_cast<const char*>(chunk.data()), chunk.size() * sizeof(float)});
    }
  }
}

std::string EncodeSafetensors(const Snapshot& snapshot) {
  std::string bytes;
  EncodeSafetensors(snapshot, [&](std::string_view chunk) { bytes += chunk; });
  return bytes;
}

Snapshot DecodeSafetensors(size_t size, const ReadBytes& read, Defer defer) {
  uint64_t header_size = 0;
  if (size >= sizeof header_size)
    read(0, {reinterpret_cast<char*>(&header_size), sizeof header_size});
  if (header_size == 0 || header_size > size - sizeof header_size) {
    ThrowInputError("a tensor file is truncated: it has {} bytes, and its header size is {}", size,
                    header_size);
  }
  std::string header(header_size, '\0');
  read(sizeof header_size, header);
  const auto index = nlohmann::json::parse(header);
  const size_t data_offset = sizeof header_size + header_size;
  Snapshot snapshot;
  for (const auto& [name, entry] : index.items()) {
    if (name == kMetadataKey) {
      const Json values = ParseStoredJson(entry.at("values").get<std::string>());
      snapshot.values = JsonArchive::ForReading(values).Read<Scalars>();
      continue;
    }
    const auto [row_count, column_count] = ReadSizePair(entry, "shape", name);
    const auto [start, end] = ReadSizePair(entry, "data_offsets", name);
    if (const auto dtype = entry.at("dtype").get<std::string>(); dtype != "F32")
      ThrowInputError("the tensor {} has dtype {}; expected F32", Quote(name), Quote(dtype));
    if (start > end || end > size - data_offset) {
      ThrowInputError("the tensor {} has data_offsets [{}, {}]; expected a range within {} bytes",
                      Quote(name), start, end, size - data_offset);
    }
    if ((column_count > 0 && row_count > size / column_count) ||
        (end - start) / sizeof(float) != row_count * column_count) {
      ThrowInputError("the tensor {} has shape ({}, {}), which does not match its {} bytes",
                      Quote(name), row_count, column_count, end - start);
    }
    const auto fill = [read, offset = data_offset + start](size_t first, std::span<float> out) {
      read(offset + (first * sizeof(float)),
           {reinterpret_cast<char*>(out.data()), out.size_bytes()});
    };
    if (defer == Defer::kYes) {
      snapshot.deferred_arrays[name] = {row_count, column_count, fill};
    } else {
      fill(0, (snapshot.arrays[name] = Matrix(row_count, column_count)).AsSpan());
    }
  }
  return snapshot;
}

Snapshot DecodeSafetensors(std::string_view bytes) {
  const auto read = [&](size_t offset, std::span<char> out) {
    bytes.copy(out.data(), out.size(), offset);
  };
  return DecodeSafetensors(bytes.size(), read, Defer::kNo);
}

}  // namespace adagrow
