# A mirror's copy will do, or a base that `./run image` makes where no registry can be reached.
ARG BASE=docker.io/library/debian:12-slim

FROM $BASE AS build
WORKDIR /src
COPY . .
RUN ./run build && deploy/image-root.sh build/muster /image

FROM scratch
COPY --from=build /image /
ENV PATH=/usr/bin
USER 65532:65532
ENTRYPOINT ["muster"]
