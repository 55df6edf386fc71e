// The fields of a row of CSV.

#include "Values.h"

namespace dtf {
namespace {

/// TensorFlow has two parsers, which differ at the edges. The one for strings skips line breaks
/// before a field, finds no field in an empty row, and stops after the last column that it wants.
enum class RowSource : uint8_t { File, String };

class RowParser {
public:
  RowParser(RowSource source, const CsvSyntax &syntax, std::span<const Tensor> defaults,
            std::span<const int64_t> columns, std::span<const Tensor> results)
      : source(source), syntax(syntax), defaults(defaults), columns(columns), results(results) {}

  /// Sets element `index` of each result.
  Status parse(std::string_view row, int64_t index) {
    rest = row;
    size_t numTaken = 0;
    int64_t column = 0;
    // A wrong number of fields explains more than a wrong field does, so that comes first.
    Status firstFailure;
    for (bool hasMore = true; hasMore; ++column) {
      if (source == RowSource::String) {
        rest.remove_prefix(std::min(rest.find_first_not_of("\r\n"), rest.size()));
        if ((rest.empty() && !row.ends_with(syntax.delimiter)) ||
            (!columns.empty() && numTaken == columns.size()))
          break;
      }
      std::string_view field;
      if (const char *fault = takeField(field))
        return invalidArgument("field ", column, " ", fault, ", in ", excerptOf(row));
      hasMore = !rest.empty();
      rest.remove_prefix(hasMore ? 1 : 0);
      if (!columns.empty() && (numTaken == columns.size() || columns[numTaken] != column))
        continue;
      if (numTaken < results.size() && firstFailure.ok())
        firstFailure = store(field, column, numTaken, index);
      ++numTaken;
    }
    return numTaken == results.size() ? firstFailure : wrongCount(row, column);
  }

private:
  /// Leaves `rest` at the delimiter, or empty. Returns what is wrong, if anything is.
  const char *takeField(std::string_view &field) {
    if (syntax.usesQuotes && rest.starts_with('"'))
      return takeQuoted(field);
    size_t length = 0;
    for (; length < rest.size() && rest[length] != syntax.delimiter; ++length) {
      char c = rest[length];
      if (c == '"' && syntax.usesQuotes)
        return "has a quote inside, but is not quoted itself";
      if (c == '\n' || c == '\r')
        return "has a line break inside, but is not quoted";
    }
    field = rest.substr(0, length);
    rest.remove_prefix(length);
    return nullptr;
  }

  const char *takeQuoted(std::string_view &field) {
    unescaped.clear();
    do {
      size_t quote = rest.find('"', 1);
      if (quote == std::string_view::npos)
        return "opens a quote that is never closed";
      unescaped += rest.substr(1, quote);
      rest.remove_prefix(quote + 1);
    } while (rest.starts_with('"'));
    unescaped.pop_back();
    field = unescaped;
    return rest.empty() || rest.front() == syntax.delimiter
               ? nullptr
               : "goes on after its closing quote; a quote inside quotes must be doubled";
  }

  Status store(std::string_view field, int64_t column, size_t number, int64_t index) const {
    const Tensor &result = results[number];
    if (field.empty() || field == syntax.missing) {
      if (defaults.empty() || defaults[number].size() == 0)
        return invalidArgument("field ", column, " is required, but is missing");
      copyElements(result.type(), result.data() + (index * sizeOf(result.type())),
                   defaults[number].data(), 1);
      return {};
    }
    if (result.type() != ElementType::String)
      return parseNumber(field, result, index).within("field ", column);
    result.values<TensorString>()[index] = field;
    return {};
  }

  Status wrongCount(std::string_view row, int64_t numFields) const {
    int64_t needed = columns.empty() ? std::ssize(results) : columns.back() + 1;
    std::string expected =
        strCat("expected ", columns.empty() ? "" : "at least ", needed, " fields");
    if (row.empty())
      return invalidArgument(expected, ", but the row is empty");
    std::string hint;
    for (char other : {';', '\t', ',', '|'})
      if (other != syntax.delimiter && needed > 1 && std::ranges::count(row, other) + 1 >= needed)
        hint = strCat("; its delimiter seems to be ", excerptOf({&other, 1}));
    return invalidArgument(expected, ", but found ", numFields, " in ", excerptOf(row), hint);
  }

  const RowSource source;
  const CsvSyntax &syntax;
  const std::span<const Tensor> defaults;
  const std::span<const int64_t> columns;
  const std::span<const Tensor> results;
  std::string_view rest;
  TensorString unescaped;
};

Status checkFields(std::span<const Tensor> defaults, std::span<const int64_t> columns,
                   std::span<const Tensor> results) {
  if ((!defaults.empty() && defaults.size() != results.size()) ||
      (!columns.empty() && columns.size() != results.size()))
    return invalidArgument("there are ", defaults.size(), " defaults and ", columns.size(),
                           " columns for ", results.size(), " fields");
  for (size_t i = 0; i < defaults.size(); ++i)
    if (defaults[i].size() > 1 || defaults[i].type() != results[i].type())
      return invalidArgument("default ", i, " must be one ", results[i].type(), " or none, but is ",
                             defaults[i].tensorType().str());
  return {};
}

} // namespace

Result<std::vector<Tensor>> parseCsvRow(std::string_view row, const CsvSyntax &syntax,
                                        std::span<const Tensor> defaults,
                                        std::span<const int64_t> columns) {
  std::vector<Tensor> fields(defaults.size());
  for (size_t i = 0; i < fields.size(); ++i) {
    DTF_ASSIGN(fields[i], Tensor::allocate(defaults[i].type(), {}));
  }
  DTF_TRY(checkFields(defaults, columns, fields));
  DTF_TRY(RowParser(RowSource::File, syntax, defaults, columns, fields).parse(row, 0));
  return fields;
}

Status parseCsv(const Tensor &rows, int64_t begin, int64_t end, const CsvSyntax &syntax,
                std::span<const Tensor> defaults, std::span<const int64_t> columns,
                std::span<const Tensor> results) {
  DTF_TRY(checkFields(defaults, columns, results));
  RowParser parser(RowSource::String, syntax, defaults, columns, results);
  std::span<const TensorString> texts = rows.values<TensorString>();
  for (int64_t index = begin; index < end; ++index)
    if (Status status = parser.parse(texts[index], index); !status.ok())
      return rows.rank() == 0 ? status : status.within("row ", index);
  return {};
}

} // namespace dtf
