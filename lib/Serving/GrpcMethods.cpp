#include "GrpcMethods.h"

#include "ProtobufCodec.h"
#include "WireTensors.h"

#include "dtf/Support/Flags.h"
#include "dtf/inference.pb.h"

namespace dtf::serving {
namespace {

constexpr std::string_view kProtocolService = "/inference.GRPCInferenceService/";

class GrpcCall : public Call {
public:
  GrpcCall(ForeignCall given, Budget &budget) : Call("grpc", budget), call(std::move(given)) {
    isAbandoned = call.stop;
    secondsLeft = call.secondsLeft;
  }

  bool isCostly() const override {
    return call.isCompressed || call.request.size() >= kCostlyBytes;
  }
  Result<InferRequest> decode(uint64_t maxBytes) override {
    DTF_ASSIGN(std::string bytes, call.takeRequest(maxBytes));
    return decodeProtobufRequest(bytes, maxBytes);
  }
  Status encode(const InferRequest &request, const Outputs &outputs) override {
    DTF_ASSIGN(reply, encodeProtobufReply(request, outputs));
    reservation.force(reply.size());
    return {};
  }
  void send(const Status &outcome) override {
    call.reply(outcome.ok() ? Result(std::move(reply)) : outcome);
  }

  ForeignCall call;

private:
  std::string reply;
};

void inferOverGrpc(Service &service, ForeignCall given) {
  auto own = std::make_shared<GrpcCall>(std::move(given), service.budget);
  own->call.hold(own);
  Status room = own->reservation.resize(own->call.request.size());
  if (room.ok())
    return service.infer(own);
  own->call.request = {};
  service.count(*own, room);
  own->send(room);
}

std::string verdict(bool holds) {
  oip::Verdict message;
  message.set_holds(holds);
  return message.SerializeAsString();
}

std::string describeServer() {
  oip::ServerMetadata message;
  message.set_name(std::string(kServerName));
  message.set_version(std::string(version()));
  for (std::string_view extension : kExtensions)
    message.add_extensions(std::string(extension));
  return message.SerializeAsString();
}

std::string describeModel(const std::string &name, const Model &model) {
  oip::ModelMetadata message;
  message.set_name(name);
  message.add_versions(std::string(kModelVersion));
  message.set_platform(std::string(kPlatform));
  auto describe = [](const Model::Port &port, oip::Tensor &tensor) {
    tensor.set_name(port.name);
    tensor.set_datatype(std::string(datatypeOf(port.type.element)));
    tensor.mutable_shape()->Assign(port.type.dims.begin(), port.type.dims.end());
  };
  for (const Model::Port &port : model.inputs)
    describe(port, *message.add_inputs());
  for (const Model::Port &port : model.outputs)
    describe(port, *message.add_outputs());
  return message.SerializeAsString();
}

Result<std::string> answerAboutModel(Service &service, ForeignCall &call, bool wantsMetadata) {
  DTF_ASSIGN(std::string bytes, call.takeRequest(kCostlyBytes));
  oip::ModelName asked;
  if (bytes.size() > kCostlyBytes || !asked.ParseFromString(bytes))
    return invalidArgument("the request does not name a model");
  Result<ModelPointer> model = service.repository.find(asked.name(), asked.version());
  // Clients ask for readiness in a loop, and take an error for a fault of the server.
  if (!wantsMetadata)
    return verdict(model.ok() && service.readiness().ok());
  DTF_TRY(model.status());
  return describeModel(asked.name(), **model);
}

Result<std::string> answerQuestion(Service &service, std::string_view method, ForeignCall &call) {
  if (call.method == "/grpc.health.v1.Health/Check") {
    oip::Health health;
    health.set_state(service.readiness().ok() ? oip::Health::SERVING : oip::Health::NOT_SERVING);
    return health.SerializeAsString();
  }
  if (method == "ServerLive")
    return verdict(true);
  if (method == "ServerReady")
    return verdict(service.readiness().ok());
  if (method == "ServerMetadata")
    return describeServer();
  if (method == "ModelReady" || method == "ModelMetadata")
    return answerAboutModel(service, call, method == "ModelMetadata");
  return Status(StatusCode::Unimplemented, "this server has no method ", inQuotes(call.method));
}

} // namespace

void serveGrpc(Service &service, ForeignCall call) {
  std::string method =
      call.method.starts_with(kProtocolService) ? call.method.substr(kProtocolService.size()) : "";
  if (method == "ModelInfer")
    return inferOverGrpc(service, std::move(call));
  call.reply(answerQuestion(service, method, call));
}

} // namespace dtf::serving
