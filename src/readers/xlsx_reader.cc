// Reads xlsx by converting a sheet to CSV, which shares the detection of headers and non-data rows.
#include <unicode/unistr.h>

#include <charconv>
#include <map>

#include "adagrow/limits.h"
#include "readers/file_reader.h"
#include "readers/xlsx_number_format.h"
#include "readers/zip_xml_reader.h"
#include "support/text.h"
#include "support/throw_input_error.h"

namespace adagrow {
namespace {

/// Limits of the xlsx format.
constexpr size_t kMaxSheetRows = size_t{1} << 20;
constexpr size_t kMaxSheetColumns = size_t{1} << 14;

/// Returns `nullopt` unless all of `text` is a number.
template <class Number, class... Base>
std::optional<Number> ParseXmlNumber(std::string_view text, Base... base) {
  Number number{};
  const auto [end, error] = std::from_chars(text.begin(), text.end(), number, base...);
  return error == std::errc{} && end == text.end() ? std::optional(number) : std::nullopt;
}

/// Concatenates the runs of a rich text string, decoding escapes such as _x000D_.
class RichTextBuilder {
 public:
  void HandleStartElement(std::string_view name) { is_phonetic_ = is_phonetic_ || name == "rPh"; }

  void HandleEndElement(std::string_view name, std::string_view run) {
    is_phonetic_ = is_phonetic_ && name != "rPh";
    if (name != "t" || is_phonetic_) return;
    for (size_t offset = 0; (offset = run.find("_x")) != std::string::npos;) {
      const bool is_escape = offset + 7 <= run.size() && run[offset + 6] == '_';
      const auto code_unit =
          is_escape ? ParseXmlNumber<uint16_t>(run.substr(offset + 2, 4), 16) : std::nullopt;
      text_ += run.substr(0, code_unit ? offset : offset + 2);
      if (code_unit && *code_unit > 0) icu::UnicodeString(char16_t{*code_unit}).toUTF8String(text_);
      run.remove_prefix(offset + (code_unit ? 7 : 2));
    }
    text_ += run;
  }

  std::string ExtractText() { return std::exchange(text_, {}); }

 private:
  std::string text_;
  bool is_phonetic_ = false;
};

struct Workbook {
  struct Sheet {
    std::string name;
    std::string entry_name;
    bool is_hidden = false;
  };

  explicit Workbook(std::string bytes);
  void ReadSharedStrings(const std::string& entry_name);
  void ReadNumberFormats(const std::string& entry_name);

  ZipXmlReader archive;
  std::vector<Sheet> sheets;
  std::vector<std::string> shared_strings;
  std::vector<XlsxNumberFormat> formats;
  bool uses_1904_epoch = false;
  bool needs_calculation = false;  ///< Whether its writer left formulas for a reader to evaluate.
};

/// Returns the entry names that the part `part_name` refers to, keyed both by relationship ID and
/// by the last component of the relationship type. The part "" is the package itself.
std::map<std::string, std::string> ReadRelationships(ZipXmlReader& archive,
                                                     const std::string& part_name) {
  const std::string directory = part_name.substr(0, part_name.find_last_of("/\\") + 1);
  std::map<std::string, std::string> entry_names;
  archive.ParseEntry(fmt::format("{}_rels/{}.rels", directory, part_name.substr(directory.size())),
                     {[&](const XmlElement& relationship) {
                       if (relationship.name != "Relationship") return;
                       const std::string target(relationship["Target"]);
                       const std::string_view type = relationship["Type"];
                       entry_names[std::string(relationship["Id"])] =
                           entry_names[std::string(type.substr(type.rfind('/') + 1))] =
                               target.find_first_of("/\\") == 0 ? target : directory + target;
                     }});
  return entry_names;
}

Workbook::Workbook(std::string bytes) : archive(std::move(bytes)) {
  const std::string workbook_part =
      ReadRelationships(archive, "").try_emplace("officeDocument", "xl/workbook.xml").first->second;
  std::map<std::string, std::string> entry_names = ReadRelationships(archive, workbook_part);
  archive.ParseEntry(
      workbook_part, {[&](const XmlElement& element) {
        const auto is_set = [&](const char* name) {
          return element[name] == "1" || element[name] == "true";
        };
        if (is_set("date1904")) uses_1904_epoch = true;
        if (is_set("fullCalcOnLoad")) needs_calculation = true;
        if (element.name != "sheet") return;
        sheets.push_back({std::string(element["name"]), entry_names[std::string(element["id"])],
                          element["state"].ends_with("idden")});
      }});
  if (sheets.empty())
    ThrowInputError(
        "the file is a zip archive, but not an xlsx workbook; extract it, or save it as xlsx or "
        "CSV");
  ReadSharedStrings(entry_names["sharedStrings"]);
  ReadNumberFormats(entry_names["styles"]);
}

void Workbook::ReadSharedStrings(const std::string& entry_name) {
  RichTextBuilder rich_text;
  archive.ParseEntry(
      entry_name, {[&](const XmlElement& element) { rich_text.HandleStartElement(element.name); },
                   [&](std::string_view name, std::string_view text) {
                     rich_text.HandleEndElement(name, text);
                     if (name == "si") shared_strings.push_back(rich_text.ExtractText());
                   }});
}

void Workbook::ReadNumberFormats(const std::string& entry_name) {
  std::map<size_t, XlsxNumberFormat> custom_formats;
  bool in_cell_formats = false;
  archive.ParseEntry(
      entry_name, {[&](const XmlElement& element) {
        const size_t id = ParseXmlNumber<size_t>(element["numFmtId"]).value_or(0);
        if (element.name == "numFmt")
          custom_formats[id] = XlsxNumberFormat::FromFormatCode(element["formatCode"]);
        if (element.name.ends_with("Xfs")) in_cell_formats = element.name == "cellXfs";
        if (element.name == "xf" && in_cell_formats)
          formats.push_back(custom_formats.contains(id) ? custom_formats[id]
                                                        : XlsxNumberFormat::FromBuiltInId(id));
      }});
}

/// Converts one sheet to CSV, cropped to the non-empty columns and the last non-empty row.
class SheetCsvConverter {
 public:
  SheetCsvConverter(Workbook& workbook, const Workbook::Sheet& sheet, DecimalMark decimal_mark)
      : decimal_mark_(decimal_mark) {
    const bool has_entry = workbook.archive.ParseEntry(
        sheet.entry_name, {[&](const XmlElement& element) { HandleStartElement(element); },
                           [&](std::string_view name, std::string_view text) {
                             rich_text_.HandleEndElement(name, text);
                             if (name == "v") cell_.value = text;
                             if (name == "c") AppendCell(FormatCurrentCell(workbook));
                           }});
    if (!has_entry) ThrowInputError("sheet {} is missing from the archive", Quote(sheet.name));
    // XlsxWriter evaluates nothing, and stores 0 unless its caller supplies the result.
    for (const auto& [column, formulas] : formulas_by_column_) {
      if (workbook.needs_calculation && formulas.are_all_zero && unevaluated_cell_.empty())
        unevaluated_cell_ = Quote(formulas.first_reference);
    }
  }

  [[nodiscard]] size_t column_count() const {
    return lines_.empty() ? 0 : end_column_ - first_column_;
  }
  /// The quoted reference of the first formula cell without a cached result; empty if none.
  [[nodiscard]] const std::string& unevaluated_cell() const { return unevaluated_cell_; }

  /// Returns the next block of CSV rows, or an empty string at the end.
  std::string ReadCsvBlock() {
    std::string csv;
    for (; next_line_ < lines_.size() && csv.size() < (256 << 10); ++next_line_) {
      const auto [text, first_column, last_column] = std::exchange(lines_[next_line_], {});
      if (!text.empty()) csv.append(first_column - first_column_, ',') += text;
      csv.append(end_column_ - 1 - (text.empty() ? first_column_ : last_column), ',') += '\n';
    }
    return csv;
  }

 private:
  struct Line {
    std::string text;  ///< CSV from the first non-empty cell to the last.
    size_t first_column = 0;
    size_t last_column = 0;
  };
  struct Cell {
    std::string reference;
    std::string type;
    size_t format_index = 0;
    bool is_formula = false;
    std::string value;
  };

  struct ColumnFormulas {
    std::string first_reference;
    bool are_all_zero = true;
  };

  void HandleStartElement(const XmlElement& element) {
    rich_text_.HandleStartElement(element.name);
    if (element.name == "f") cell_.is_formula = true;
    if (element.name == "row") {
      const size_t previous_row = row_;
      row_ = ParseXmlNumber<size_t>(element["r"]).value_or(row_ + 1);
      column_ = 0;
      if (row_ <= previous_row)
        ThrowInputError("row {} is out of order; expected a row number above {}", row_,
                        previous_row);
      if (row_ > kMaxSheetRows)
        ThrowInputError("row {} exceeds the xlsx limit of {} rows", row_, kMaxSheetRows);
    }
    if (element.name != "c") return;
    cell_ = {std::string(element["r"]), std::string(element["t"]),
             ParseXmlNumber<size_t>(element["s"]).value_or(0)};
    size_t column = cell_.reference.empty() ? column_ + 1 : 0;
    for (const char c : std::string_view(cell_.reference).substr(0, 4))
      column = c >= 'A' && c <= 'Z' ? (column * 26) + static_cast<size_t>(c - 'A') + 1 : column;
    if (row_ == 0) ThrowInputError("cell {} is outside any row", Quote(cell_.reference));
    if (column <= column_) {
      ThrowInputError("cell {} is out of order: it is in column {}; expected a column above {}",
                      Quote(cell_.reference), column, column_);
    }
    if (column > kMaxSheetColumns) {
      ThrowInputError("cell {} is in column {}, which exceeds the xlsx limit of {} columns",
                      Quote(cell_.reference), column, kMaxSheetColumns);
    }
    column_ = column;
  }

  std::string FormatCurrentCell(const Workbook& workbook) {
    const auto& [reference, type, format_index, is_formula, value] = cell_;
    if (is_formula) {
      formulas_by_column_.try_emplace(column_, reference).first->second.are_all_zero &=
          value == "0" && (type.empty() || type == "n");
    }
    if (type == "inlineStr") return rich_text_.ExtractText();
    if (value.empty() && is_formula && type != "str" && unevaluated_cell_.empty())
      unevaluated_cell_ = Quote(reference);
    if (value.empty() || type == "str" || type == "e" || type == "d") return value;
    if (type == "b") return value == "0" || value == "false" ? "false" : "true";
    if (const auto index = type == "s" ? ParseXmlNumber<size_t>(value) : std::nullopt;
        index && *index < workbook.shared_strings.size()) {
      return workbook.shared_strings[*index];
    }
    const auto number = ParseXmlNumber<double>(Trim(value));
    if (type == "s") {
      ThrowInputError(
          "cell {} is corrupt: its shared string index is {}; expected an integer below {}",
          Quote(reference), Quote(value), workbook.shared_strings.size());
    }
    if (!number)
      ThrowInputError("cell {} is corrupt: {} is not a number", Quote(reference), Quote(value));
    const XlsxNumberFormat number_format = format_index < workbook.formats.size()
                                               ? workbook.formats[format_index]
                                               : XlsxNumberFormat{};
    std::string text = number_format.FormatValue(*number, workbook.uses_1904_epoch);
    if (decimal_mark_ == DecimalMark::kComma) std::ranges::replace(text, '.', ',');
    return text;
  }

  void AppendCell(std::string_view cell) {
    if (Trim(cell).empty()) return;
    first_column_ = std::min(first_column_, column_);
    end_column_ = std::max(end_column_, column_ + 1);
    byte_count_ += cell.size();
    if (byte_count_ > limits::kMaxWorkbookBytes) {
      ThrowInputError("at cell {}, the sheet exceeds the limit of 2 GiB of text; save it as CSV",
                      Quote(cell_.reference));
    }
    if (row_ * (end_column_ - first_column_) > limits::kMaxCells) {
      ThrowInputError(
          "at cell {}, the sheet spans {} rows of {} columns, which exceeds the limit of {} cells; "
          "remove stray cells, or save it as CSV",
          Quote(cell_.reference), row_, end_column_ - first_column_, limits::kMaxCells);
    }
    lines_.resize(row_);
    Line& line = lines_.back();
    if (line.text.empty()) line.first_column = line.last_column = column_;
    line.text.append(column_ - std::exchange(line.last_column, column_), ',');
    if (cell.find_first_of(",\"\r\n") == std::string::npos) {
      line.text += cell;
      return;
    }
    line.text += '"';
    for (const char c : cell) line.text.append(c == '"' ? 2 : 1, c);
    line.text += '"';
  }

  DecimalMark decimal_mark_;
  std::vector<Line> lines_;
  size_t first_column_ = SIZE_MAX;
  size_t end_column_ = 0;
  size_t byte_count_ = 0;
  size_t next_line_ = 0;
  std::string unevaluated_cell_;
  std::map<size_t, ColumnFormulas> formulas_by_column_;
  // One-based position of the cell that is being parsed.
  size_t row_ = 0;
  size_t column_ = 0;
  Cell cell_;
  RichTextBuilder rich_text_;
};

/// Returns the sheet `sheet_name`, or the only visible non-empty sheet if `sheet_name` is empty.
/// Single-column sheets may be notes, so they are considered only if no sheet is wider.
SheetCsvConverter SelectSheet(Workbook& workbook, const std::string& sheet_name,
                              const std::string& path, DecimalMark decimal_mark) {
  std::vector<std::string> visible_names;
  for (const Workbook::Sheet& sheet : workbook.sheets) {
    if (!sheet_name.empty() && sheet.name == sheet_name) return {workbook, sheet, decimal_mark};
    if (!sheet.is_hidden) visible_names.push_back(sheet.name);
  }
  if (!sheet_name.empty()) {
    ThrowInputError("the workbook has no sheet {}; its sheets are {}", Quote(sheet_name),
                    QuoteList(visible_names));
  }
  std::array<std::vector<SheetCsvConverter>, 2> sheets_by_width;  // [0]: one column; [1]: more.
  for (const Workbook::Sheet& sheet : workbook.sheets) {
    if (sheet.is_hidden || sheets_by_width[1].size() > 1) continue;
    SheetCsvConverter converter(workbook, sheet, decimal_mark);
    if (converter.column_count() > 0)
      sheets_by_width.at(converter.column_count() > 1 ? 1 : 0).push_back(std::move(converter));
  }
  std::vector<SheetCsvConverter>& tables =
      sheets_by_width[1].empty() ? sheets_by_width[0] : sheets_by_width[1];
  if (tables.empty())
    ThrowInputError("the workbook is empty; expected a header followed by data rows");
  if (tables.size() == 1) return std::move(tables.front());
  ThrowInputError(
      "the workbook has several tables, in the sheets {}; specify each sheet to read, as in {}",
      QuoteList(visible_names), Quote(path + kSheetNameSeparator + visible_names.front()));
}

}  // namespace

std::unique_ptr<FileReader> OpenXlsxReader(std::string bytes, const std::string& sheet_name,
                                           ReadRequest request) {
  const DecimalMark decimal_mark = request.options.decimal_mark.value_or(DecimalMark::kPoint);
  std::shared_ptr<SheetCsvConverter> converter;
  try {
    Workbook workbook(std::move(bytes));
    converter = std::make_shared<SheetCsvConverter>(
        SelectSheet(workbook, sheet_name, request.path, decimal_mark));
    if (!converter->unevaluated_cell().empty()) {
      ThrowInputError(
          "cell {} is a formula with no stored result; open the file in a spreadsheet application, "
          "recalculate it and save it",
          converter->unevaluated_cell());
    }
  } catch (const InputError& error) {
    ThrowInputError("cannot read {}: {}", MakePrintable(request.path), error.what());
  }
  request.options.separator = ',';
  request.options.decimal_mark = decimal_mark;
  return OpenCsvReader(
      {.read = [converter] { return converter->ReadCsvBlock(); }, .may_have_stray_quotes = false},
      std::move(request));
}

}  // namespace adagrow
