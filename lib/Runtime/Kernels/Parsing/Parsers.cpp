// The kernels of the parsers in lib/Formats.

#include "../Kernels.h"

#include "dtf/Formats/Examples.h"
#include "dtf/Formats/Parsing.h"
#include "dtf/Support/OutOfMemory.h"

namespace dtf {
namespace {

/// For each byte of the input. Examples and CSV take a few nanoseconds, and images ten times that.
constexpr int64_t kCopyCost = 1, kParseCost = 10, kImageCost = 100;

int64_t inputBytesOf(const Call &call) {
  int64_t bytes = 0;
  for (const TensorString &text : call.input(0).values<TensorString>())
    bytes += std::ssize(text) + 1;
  return bytes;
}

/// Its time grows with the bytes of its strings, and not with their number.
class ParserKernel : public Kernel {
public:
  ParserKernel(int64_t costPerByte, std::function<Status(const Call &)> parse)
      : costPerByte(costPerByte), parse(std::move(parse)) {}

  void start(const Call &call) const override { call.finish(parse(call)); }
  int64_t cost(const Call &call) const override { return costPerByte * inputBytesOf(call); }

private:
  int64_t costPerByte;
  std::function<Status(const Call &)> parse;
};

KernelPointer makeParser(int64_t costPerByte, std::function<Status(const Call &)> parse) {
  return std::make_shared<ParserKernel>(costPerByte, std::move(parse));
}

Status setResult(const Call &call, Result<Tensor> result) {
  DTF_ASSIGN(call.output(0), std::move(result));
  return {};
}

/// The types and the shapes are those of the results.
Result<std::vector<Feature>> featuresOf(const instr::ParseExample &attributes,
                                        const std::vector<Output> &outputs) {
  Status mismatch = invalidArgument("its features do not agree with its results");
  if (attributes.keys.size() != attributes.forms.size())
    return mismatch;
  std::vector<Feature> features;
  size_t first = 0;
  for (const std::string &name : attributes.forms) {
    const FeatureForm *form = FeatureForm::named(name);
    if (!form || first + form->numResults > outputs.size())
      return mismatch;
    const TensorType &type = outputs[first + form->valuesIndex()].type;
    bool hasItems = form->layout <= FeatureForm::Layout::Padded;
    features.push_back(
        {attributes.keys[features.size()], *form, type.element, hasItems ? type.dims : Shape()});
    first += form->numResults;
  }
  return first == outputs.size() ? Result<std::vector<Feature>>(std::move(features)) : mismatch;
}

} // namespace

Result<KernelPointer> createKernel(const KernelSetup &setup,
                                   const instr::ParseExample &attributes) {
  DTF_ASSIGN(std::vector<Feature> features, featuresOf(attributes, setup.instruction.outputs));
  for (Feature &feature : features) {
    bool hasLength = feature.form.isList || feature.form.layout == FeatureForm::Layout::Padded;
    auto outer = std::clamp<int64_t>(attributes.batchRank + (hasLength ? 1 : 0), 0,
                                     std::ssize(feature.shape));
    feature.shape.erase(feature.shape.begin(), feature.shape.begin() + outer);
  }
  size_t count = features.size();
  if (attributes.defaulted.size() + 1 != setup.instruction.inputs.size() ||
      std::ranges::any_of(attributes.defaulted, [&](uint64_t f) { return f >= count; }))
    return invalidArgument("its defaults do not agree with its features");
  DTF_ASSIGN(ExampleParser parser,
             ExampleParser::create(std::move(features), attributes.sequences));
  return makeParser(kParseCost,
                    [parser = std::move(parser), count,
                     defaulted = attributes.defaulted](const Call &call) -> Status {
                      absl::InlinedVector<const Tensor *, 16> defaults(count);
                      for (size_t i = 0; i < defaulted.size(); ++i)
                        defaults[defaulted[i]] = &call.input(i + 1);
                      // Each of the parser's two passes takes about half.
                      int64_t cost = kParseCost / 2 * inputBytesOf(call);
                      DTF_ASSIGN(
                          std::vector<Tensor> results,
                          parser.parse(call.input(0), defaults, [&](int64_t size, auto body) {
                            call.parallelFor(size, cost, body);
                          }));
                      for (size_t i = 0; i < results.size(); ++i)
                        call.output(i) = std::move(results[i]);
                      return {};
                    });
}

Result<KernelPointer> createKernel(const KernelSetup &, const instr::ParseCsv &attributes) {
  if (attributes.delimiter.size() != 1)
    return invalidArgument("its delimiter must be one byte");
  CsvSyntax syntax{attributes.delimiter.front(), !attributes.unquoted, attributes.missing};
  return makeParser(kParseCost, [syntax, columns = attributes.columns](const Call &call) -> Status {
    const Tensor &rows = call.input(0);
    std::vector<Tensor> defaults, results;
    for (size_t i = 1; i < call.numInputs(); ++i)
      defaults.push_back(call.input(i));
    for (size_t i = 0; i < call.numOutputs(); ++i) {
      DTF_TRY(call.allocateOutput(i, rows.shape()));
      results.push_back(call.output(i));
    }
    std::mutex mutex;
    std::pair<int64_t, Status> firstFailure{INT64_MAX, {}};
    call.parallelFor(rows.size(), kParseCost * inputBytesOf(call), [&](int64_t begin, int64_t end) {
      Status status = orOutOfMemory(
          [&] { return parseCsv(rows, begin, end, syntax, defaults, columns, results); });
      std::scoped_lock lock(mutex);
      if (!status.ok() && begin < firstFailure.first)
        firstFailure = {begin, status};
    });
    return firstFailure.second;
  });
}

Result<KernelPointer> createKernel(const KernelSetup &, const instr::ParseNumber &) {
  return makeParser(kParseCost, [](const Call &call) {
    return setResult(call, parseNumbers(call.input(0), call.outputType(0).element));
  });
}

Result<KernelPointer> createKernel(const KernelSetup &, const instr::ParseTensor &) {
  return makeParser(kCopyCost, [](const Call &call) -> Status {
    DTF_ASSIGN(Tensor tensor,
               parseTensorProto(bytesAt(call.input(0), 0), call.outputType(0).element));
    DTF_TRY(call.allocateOutput(1, {std::ssize(tensor.shape())}));
    std::ranges::copy(tensor.shape(), call.output(1).values<int64_t>().begin());
    call.output(0) = tensor.reshaped({tensor.size()});
    return {};
  });
}

Result<KernelPointer> createKernel(const KernelSetup &, const instr::DecodeRaw &attributes) {
  return makeParser(kCopyCost, [isBigEndian = attributes.bigEndian](const Call &call) {
    std::optional<int64_t> length;
    if (call.numInputs() > 1)
      length = call.input(1).integerAt(0);
    return setResult(call,
                     decodeRaw(call.input(0), call.outputType(0).element, length, isBigEndian));
  });
}

Result<KernelPointer> createKernel(const KernelSetup &setup, const instr::DecodeImage &attributes) {
  ImageOptions fixed{setup.instruction.outputs[0].type.element,
                     static_cast<int>(attributes.channels),
                     static_cast<int>(attributes.ratio),
                     attributes.accurate,
                     attributes.blocky,
                     attributes.recovers};
  return makeParser(kImageCost, [fixed](const Call &call) {
    ImageOptions options = fixed;
    if (call.numInputs() > 1) {
      std::span<const int64_t> given = call.input(1).values<int64_t>();
      if (given.size() != 4)
        return invalidArgument("the window must be 4 numbers, but is ", given.size());
      options.window = {given[0], given[1], given[2], given[3]};
    }
    return setResult(call, decodeImage(bytesAt(call.input(0), 0), options));
  });
}

} // namespace dtf
