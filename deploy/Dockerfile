# docker build -f deploy/Dockerfile --target server .
# docker build -f deploy/Dockerfile --target worker --build-arg TOOLKITS="12.6 13.0" .
FROM mambaorg/micromamba:2 AS conda

FROM debian:12 AS build
COPY --from=conda /bin/micromamba /usr/local/bin/
COPY . /source
RUN /source/scripts/package

FROM debian:12-slim AS installed
COPY --from=build /source/dist/ /packages/
RUN apt-get update && apt-get install -y --no-install-recommends /packages/*.deb curl \
 && rm -rf /packages /var/lib/apt/lists/* && install -d -o warpwatch /run/farm
COPY deploy/compose/start-server deploy/compose/with-token /usr/local/bin/

FROM installed AS server
USER warpwatch
ENV WARPWATCH_HOME=/var/lib/warpwatch
WORKDIR /var/lib/warpwatch
EXPOSE 7447 7448
ENTRYPOINT ["warpwatch-server"]
CMD ["--listen", "0.0.0.0:7447", "--certificate", "certificate.pem", "--key", "key.pem"]

FROM installed AS worker
ARG TOOLKITS="12.6 13.0"
COPY --from=conda /bin/micromamba /usr/local/bin/
RUN apt-get update && apt-get install -y --no-install-recommends cmake g++ make ninja-build \
 && rm -rf /var/lib/apt/lists/*
USER warpwatch-worker
ENV WARPWATCH_HOME=/var/lib/warpwatch-worker NVIDIA_DRIVER_CAPABILITIES=compute,utility
# GKE mounts the driver here, and sets no path.
ENV LD_LIBRARY_PATH=/usr/local/nvidia/lib64
RUN warpwatch toolkit add $TOOLKITS && micromamba clean --all --yes && mkdir -p $WARPWATCH_HOME/work
ENTRYPOINT ["warpwatch-worker"]
