# From the root of the source tree:
#   docker build -f deploy/container/Dockerfile -t optfleet:local .
ARG BASE=debian:12-slim

FROM ${BASE} AS build
ARG LLVM=22
ARG EXTRAS=""
WORKDIR /src
COPY . .
RUN deploy/container/build.sh "${LLVM}" "${EXTRAS}"

FROM ${BASE}
COPY --from=build /opt/optfleet /opt/optfleet
RUN /opt/optfleet/install.sh
ENV PATH=/opt/optfleet/bin:$PATH HOME=/tmp
USER 10001:10001
WORKDIR /tmp
EXPOSE 7455 7456
ENTRYPOINT ["optfleet"]
CMD ["--help"]
