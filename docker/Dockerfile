# From the repository's root: docker build -f docker/Dockerfile -t seqflock .
FROM python:3.11-slim-bookworm AS build

# On Arm, apache-flink has no wheel and is compiled, which takes a C compiler and Java's headers.
# Debian keeps only the current build of a package, so a pinned version would soon fail to install.
# hadolint ignore=DL3008
RUN apt-get update \
    && apt-get install -y --no-install-recommends build-essential default-jdk-headless \
    && rm -rf /var/lib/apt/lists/*
ENV JAVA_HOME=/usr/lib/jvm/default-java
COPY pyproject.toml README.md /src/
COPY seqflock /src/seqflock
RUN python -m venv /opt/venv && /opt/venv/bin/pip install --no-cache-dir "/src[flink,schemas]"

FROM python:3.11-slim-bookworm

# hadolint ignore=DL3008
RUN apt-get update \
    && apt-get install -y --no-install-recommends openjdk-17-jre-headless tini \
    && rm -rf /var/lib/apt/lists/* \
    && useradd --create-home --uid 9999 seqflock \
    && install -d -o seqflock /opt/seqflock /state

COPY --from=build /opt/venv /opt/venv
COPY docker/prepare.sh docker/entrypoint.sh /usr/local/bin/

USER 9999
WORKDIR /home/seqflock
ENV PATH=/opt/venv/bin:$PATH SEQFLOCK_PREFIX=/opt/seqflock NUMBA_CACHE_DIR=/opt/seqflock/kernels
RUN prepare.sh

ENTRYPOINT ["tini", "--", "entrypoint.sh"]
CMD ["--help"]
