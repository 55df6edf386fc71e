#include "ProtobufCodec.h"

#include "WireTensors.h"

#include "dtf/inference.pb.h"

namespace dtf::serving {
namespace {

/// Two bytes on the wire can become a message of hundreds, and protobuf has no bound on that. An
/// arena's allocator has no context, so the bound is the thread's.
class BoundedArena {
public:
  struct IsFull {};

  explicit BoundedArena(uint64_t maxBytes) : arena(optionsWithin(maxBytes)) {}

  template <typename Message>
  Message &create() {
    return *google::protobuf::Arena::CreateMessage<Message>(&arena);
  }

private:
  static google::protobuf::ArenaOptions optionsWithin(uint64_t maxBytes) {
    bytesLeft = maxBytes;
    google::protobuf::ArenaOptions options;
    options.start_block_size = 4096;
    options.block_alloc = [](size_t bytes) {
      if (bytes > bytesLeft)
        throw IsFull();
      bytesLeft -= bytes;
      return ::operator new(bytes);
    };
    options.block_dealloc = [](void *block, size_t) { ::operator delete(block); };
    return options;
  }

  static inline thread_local uint64_t bytesLeft = 0;
  google::protobuf::Arena arena;
};

Parameter valueOf(const oip::Parameter &parameter) {
  if (parameter.has_boolean())
    return parameter.boolean();
  if (parameter.has_text())
    return std::string_view(parameter.text());
  if (parameter.has_natural())
    return parameter.natural();
  if (parameter.has_integer() && parameter.integer() >= 0)
    return static_cast<uint64_t>(parameter.integer());
  return {};
}

/// The field that holds elements of the type `T`.
template <typename T>
const auto &fieldFor(const oip::Contents &contents) {
  if constexpr (std::is_same_v<T, TensorString>)
    return contents.strings();
  else if constexpr (std::is_same_v<T, bool>)
    return contents.bools();
  else if constexpr (std::is_same_v<T, double>)
    return contents.doubles();
  else if constexpr (std::is_same_v<T, int64_t>)
    return contents.wide_signed();
  else if constexpr (std::is_same_v<T, uint64_t>)
    return contents.wide_unsigned();
  else if constexpr (!std::is_integral_v<T>)
    return contents.floats();
  else if constexpr (std::is_signed_v<T>)
    return contents.narrow_signed();
  else
    return contents.narrow_unsigned();
}

template <typename T>
Result<Tensor> decodeField(const TensorType &type, const oip::Contents &contents) {
  const auto &field = fieldFor<T>(contents);
  if (field.size() != product(type.dims))
    return wrongCount(type, strCat(field.size(), " of ", datatypeOf(type.element)));
  DTF_ASSIGN(Tensor tensor, Tensor::allocate(type.element, type.dims));
  T *next = tensor.values<T>().data();
  for (const auto &value : field) {
    if constexpr (std::is_integral_v<T> && !std::is_same_v<T, bool>)
      DTF_TRY(narrowInto(*next++, value, type.element));
    else
      *next++ = static_cast<T>(value);
  }
  return tensor;
}

/// `raw` is null if the request has its elements in typed fields.
Result<Tensor> decodeInput(const oip::Tensor &input, const std::string *raw, Allowance &allowance) {
  for (const oip::NamedParameter &parameter : input.parameters())
    DTF_TRY(checkSupported(parameter.name()));
  std::span shape(input.shape().data(), input.shape().size());
  DTF_ASSIGN(TensorType type, allowance.declare(input.datatype(), shape));
  if (raw && input.contents().ByteSizeLong() > 0)
    return invalidArgument("it has contents, though the request has raw_input_contents");
  if (raw)
    return decodeRaw(type, *raw);
  if (type.element == ElementType::String)
    return decodeField<TensorString>(type, input.contents());
  if (isFloat(type.element) && sizeOf(type.element) == 2)
    return invalidArgument(input.datatype(), " must come in raw_input_contents");
  return visitPlain(type.element,
                    [&]<typename T>(T) { return decodeField<T>(type, input.contents()); });
}

Result<InferRequest> decodeMessage(const oip::Request &message, Allowance allowance) {
  InferRequest request;
  DTF_ASSIGN(request.model, takeName(message.model(), "the model's name"));
  DTF_ASSIGN(request.version, takeName(message.version(), "the model's version"));
  DTF_ASSIGN(request.id, takeName(message.id(), "the request's id"));
  for (const oip::NamedParameter &parameter : message.parameters())
    DTF_TRY(request.set(parameter.name(), valueOf(parameter.value())));
  for (const oip::WantedOutput &wanted : message.outputs()) {
    DTF_TRY(checkRoomInList(request.outputs.size(), "outputs"));
    WantedOutput &output = request.outputs.emplace_back();
    DTF_ASSIGN(output.name, takeName(wanted.name(), "an output's name"));
    for (const oip::NamedParameter &parameter : wanted.parameters())
      DTF_TRY(output.set(parameter.name(), valueOf(parameter.value())));
  }
  bool isRaw = !message.raw_inputs().empty();
  if (isRaw && message.raw_inputs_size() != message.inputs_size())
    return invalidArgument("the request has ", message.inputs_size(), " inputs, but ",
                           message.raw_inputs_size(), " raw_input_contents");
  for (int index = 0; index < message.inputs_size(); ++index) {
    DTF_TRY(checkRoomInList(index, "inputs"));
    const oip::Tensor &input = message.inputs(index);
    DTF_ASSIGN(std::string name, takeName(input.name(), "an input's name"));
    Result<Tensor> value =
        decodeInput(input, isRaw ? &message.raw_inputs(index) : nullptr, allowance);
    if (!value.ok())
      return value.status().within("input ", inQuotes(name));
    request.inputs.push_back({std::move(name), std::move(*value)});
  }
  return request;
}

} // namespace

Result<InferRequest> decodeProtobufRequest(std::string_view bytes, uint64_t maxTensorBytes) {
  // A repeated field doubles as it grows, and the arena keeps what it has outgrown.
  constexpr uint64_t growth = 4, forNames = 4 << 20;
  BoundedArena arena((growth * maxTensorBytes) + forNames);
  auto &message = arena.create<oip::Request>();
  try {
    if (!message.ParseFromArray(bytes.data(), static_cast<int>(bytes.size())))
      return invalidArgument("the request is not a ModelInferRequest");
  } catch (const BoundedArena::IsFull &) {
    return Status(StatusCode::ResourceExhausted,
                  "the request has too many fields for its limit of ", formatBytes(maxTensorBytes));
  }
  return decodeMessage(message, Allowance(maxTensorBytes));
}

Result<std::string> encodeProtobufReply(const InferRequest &request, const Outputs &outputs) {
  oip::Reply reply;
  reply.set_model(request.model);
  reply.set_version(std::string(kModelVersion));
  reply.set_id(request.id);
  for (const auto &[name, value] : outputs) {
    oip::Tensor &output = *reply.add_outputs();
    output.set_name(name);
    output.set_datatype(std::string(datatypeOf(value.type())));
    output.mutable_shape()->Assign(value.shape().begin(), value.shape().end());
    appendRaw(value, *reply.add_raw_outputs());
  }
  if (size_t bytes = reply.ByteSizeLong(); bytes > INT_MAX)
    return Status(StatusCode::ResourceExhausted, "the reply would have ", formatBytes(bytes),
                  ", and gRPC's limit is 2 GiB");
  return reply.SerializeAsString();
}

} // namespace dtf::serving
