#include "readers/parquet_string_reader.h"

#include <array>

#include "adagrow/limits.h"
#include "support/text.h"
#include "support/throw_input_error.h"
#include "table/arrow_conversion.h"
#include "table/text_encoding.h"

namespace adagrow {

bool ParquetStringReader::CanRead(const parquet::ColumnDescriptor& column) {
  return column.physical_type() == parquet::Type::BYTE_ARRAY &&
         column.logical_type()->is_string() && column.max_repetition_level() == 0;
}

Column ParquetStringReader::Read(size_t row_count, const std::string& location) try {
  constexpr size_t kBatchSize = 512;
  std::array<int16_t, kBatchSize> definition_levels{};
  std::array<parquet::ByteArray, kBatchSize> cells;
  std::string string_data;
  std::vector<uint32_t> end_offsets(row_count);
  for (size_t row = 0, end_offset = 0; row < row_count;) {
    while (!reader_ || !reader_->HasNext())
      reader_ = file_->RowGroup(next_row_group_++)->Column(column_index_);
    int64_t non_null_count = 0;
    const auto batch_row_count =
        static_cast<size_t>(static_cast<parquet::ByteArrayReader&>(*reader_).ReadBatch(
            static_cast<int64_t>(std::min(kBatchSize, row_count - row)), definition_levels.data(),
            nullptr, cells.data(), &non_null_count));
    size_t byte_count = end_offset;
    for (const parquet::ByteArray& cell :
         std::span(cells).first(static_cast<size_t>(non_null_count))) {
      __builtin_prefetch(cell.ptr);  // Dictionary entries are accessed in random order.
      byte_count += cell.len;
    }
    if (batch_row_count == 0) {
      throw parquet::ParquetException(
          fmt::format("corrupt page: got {} values; expected {}", row, row_count));
    }
    if (byte_count > limits::kMaxTextBytes) {
      throw parquet::ParquetException(fmt::format(
          "a column has at least {} bytes of text, which exceeds the limit of 4 GiB", byte_count));
    }
    string_data.resize(byte_count);
    const int16_t non_null_level = reader_->descr()->max_definition_level();
    for (size_t i = 0, next_cell = 0; i < batch_row_count; ++i) {
      if (definition_levels[i] == non_null_level && std::cmp_less(next_cell, non_null_count)) {
        const parquet::ByteArray& cell = cells[next_cell++];
        std::copy_n(reinterpret_cast<const char*>(cell.ptr), cell.len, &string_data[end_offset]);
        end_offset += cell.len;
      }
      end_offsets[row++] = static_cast<uint32_t>(end_offset);
    }
  }
  return MakeTextColumn(ToUtf8(file_->metadata()->schema()->Column(column_index_)->name()),
                        std::move(string_data), std::move(end_offsets));
} catch (const parquet::ParquetException& error) {
  ThrowInputError("cannot read {}: {}", MakePrintable(location), MakePrintable(error.what()));
}

}  // namespace adagrow
