# Untested: this has never been built. From the project's root: docker build -f deploy/Dockerfile -t dtf .
#
# The image has the runtime alone, so it runs and serves bundles, which dtf-compile makes.

FROM debian:12 AS build
COPY . /source
RUN /source/scripts/install-dependencies && /source/scripts/build

FROM debian:12-slim
RUN apt-get update && \
    apt-get install -y --no-install-recommends libgrpc++1.51 libleveldb1d libprotobuf32 \
      libfarmhash0 libjpeg62-turbo libpng16-16 libre2-9 libutf8proc2 libyaml-cpp0.7 libzip4 \
      libmicrohttpd12 libprometheus-cpp-core1.0 libsimdjson14 && \
    rm -rf /var/lib/apt/lists/*
COPY --from=build /source/build/bin/dtf-run /source/build/bin/dtf-serve /usr/local/bin/
USER 65534
ENTRYPOINT ["dtf-run"]
