dtf_library(Serving
  SOURCES Deployment.cpp GrpcMethods.cpp HttpRoutes.cpp HttpServer.cpp Inference.cpp JsonReply.cpp
          JsonRequest.cpp Metrics.cpp Model.cpp ProtobufCodec.cpp Repository.cpp Scheduler.cpp
          Sequences.cpp Server.cpp Service.cpp SocketWatch.cpp Step.cpp WireTensors.cpp
  LINKS dtf::Embedding dtf::InferenceProto absl::status PkgConfig::GnuTls PkgConfig::MicroHttp
        PkgConfig::Prometheus simdjson::simdjson)
