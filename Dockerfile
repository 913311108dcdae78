# One image runs the operator and the agents, on amd64 or arm64. 'make image' builds it, and so does 'docker build .'.

# Both must be Debian 12. The tools and the Java runtime in the image come from BASE_IMAGE.
ARG BASE_IMAGE=docker.io/library/debian:12-slim
ARG BUILD_IMAGE=$BASE_IMAGE

# The jars and the PCI ID database are the same for every processor, so this stage is never emulated.
FROM --platform=$BUILDPLATFORM $BUILD_IMAGE AS build
RUN mkdir -p /usr/share/man/man1 \
    && apt-get update \
    && DEBIAN_FRONTEND=noninteractive apt-get install --yes --no-install-recommends maven openjdk-17-jdk-headless
WORKDIR /source
ARG DEBIAN_MIRROR
COPY image/pci-ids.sh image/
RUN image/pci-ids.sh /pci-ids
ARG MAVEN_FLAGS
COPY . .
RUN --mount=type=cache,target=/root/.m2 \
    scripts/mvn.sh --quiet --projects operator,node-agent --also-make -Dmaven.test.skip=true -Derrorprone.skip $MAVEN_FLAGS package \
    && image/notice.sh target/dist/lib >target/NOTICE

# Without --platform, Buildah 1.28 would keep that of the stage before.
FROM --platform=$TARGETPLATFORM $BASE_IMAGE AS runtime
RUN mkdir -p /usr/share/man/man1 \
    && apt-get update \
    && DEBIAN_FRONTEND=noninteractive apt-get install --yes --no-install-recommends busybox-static kmod openjdk-17-jdk-headless
COPY image/runtime.sh /source/
RUN /source/runtime.sh /rootfs
COPY image/archive-classes.sh image/classes.txt /source/
COPY --from=build /source/target/dist /opt/gpunode
# The class archive records the time of each jar. No builder moves a time that is already the earliest.
RUN touch -d @0 /opt/gpunode/lib/*.jar && /source/archive-classes.sh /rootfs/opt/java/bin/java /opt/gpunode/lib

FROM scratch
COPY --from=runtime /rootfs /
COPY --from=build /pci-ids /usr/share/misc
COPY --from=build /source/LICENSE /source/target/NOTICE /usr/share/doc/gpunode/
COPY --from=runtime /opt/gpunode /opt/gpunode
LABEL org.opencontainers.image.title=gpunode org.opencontainers.image.licenses=Apache-2.0
ENV PATH=/usr/sbin:/usr/bin:/sbin:/bin
USER 65532:65532
CMD ["gpunode-operator", "--help"]
