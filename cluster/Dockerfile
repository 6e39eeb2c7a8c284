# From the repository's root:
#   docker build -f cluster/Dockerfile -t plyscore:cpu .
#   docker build -f cluster/Dockerfile -t plyscore:cuda --build-arg TORCH=cuda .
# One Stockfish must serve every node of a run. The shipped calibrations were fitted with this one.
ARG TORCH=cpu

FROM debian:bookworm-slim AS stockfish
ARG TARGETARCH
# x86-64-avx2 suits any cloud processor. See `make help` in Stockfish's src for narrower ones.
ARG STOCKFISH_ARCH
RUN apt-get update \
    && apt-get install -y --no-install-recommends ca-certificates curl g++ git make
RUN git clone --depth 1 --branch sf_15.1 https://github.com/official-stockfish/Stockfish /src
WORKDIR /src/src
RUN usual=$([ "$TARGETARCH" = arm64 ] && echo armv8 || echo x86-64-avx2) \
    && make -j"$(nproc)" profile-build ARCH="${STOCKFISH_ARCH:-$usual}" \
    && strip stockfish

FROM python:3.11-slim-bookworm AS base
# Ray's launcher and KubeRay's probes call these.
RUN apt-get update \
    && apt-get install -y --no-install-recommends openssh-client procps rsync wget \
    && rm -rf /var/lib/apt/lists/*
ENV PIP_NO_CACHE_DIR=1 PIP_CONSTRAINT=/constraints.txt
COPY constraints.txt /constraints.txt

FROM base AS torch-cpu
RUN pip install torch --index-url https://download.pytorch.org/whl/cpu

FROM base AS torch-cuda
# The wheel brings CUDA's libraries, and the host its driver. NVIDIA's runtime reads these.
RUN pip install torch --index-url https://download.pytorch.org/whl/cu130
ENV NVIDIA_VISIBLE_DEVICES=all NVIDIA_DRIVER_CAPABILITIES=compute,utility
# torch would compile some products with Triton, which needs a C compiler that this image lacks.
ENV TORCH_DISABLE_NATIVE_JIT=1

FROM torch-${TORCH}
COPY --from=stockfish /src/src/stockfish /usr/local/bin/stockfish
COPY . /src
RUN pip install /src 'ray[default]' boto3 && rm -r /src \
    && useradd --create-home --uid 1000 ray
USER 1000
WORKDIR /home/ray
# With its reports off, Ray still reports that once, unless the address leads nowhere.
ENV HOME=/home/ray NUMBA_CACHE_DIR=/home/ray/.cache/numba RAY_AUTH_MODE=token \
    RAY_USAGE_STATS_ENABLED=0 RAY_USAGE_STATS_REPORT_URL=http://127.0.0.1:9
# Ray would end a reader that waits a second for the actors, and a new one costs two.
ENV RAY_idle_worker_killing_time_threshold_ms=30000
# A node with another kind of processor compiles again, once.
RUN python -m plyscore.jobs.warm_up
