# From the repository's root:
#   docker build -f deploy/Dockerfile --target cpu -t shutterline:cpu .
#   docker build -f deploy/Dockerfile --target cuda -t shutterline:cuda .
FROM python:3.11-slim-bookworm AS base
RUN useradd --uid 10001 --create-home shutterline
ENV SHUTTERLINE_LISTEN=0.0.0.0:50051
ENV SHUTTERLINE_METRICS=0.0.0.0:9464
EXPOSE 50051 9464
HEALTHCHECK --interval=30s --timeout=10s --start-period=60s CMD ["client", "models", "--server", "127.0.0.1:50051", "--timeout", "5"]
ENTRYPOINT ["server"]

# CUDA and cuDNN come as wheels. The host needs only NVIDIA's driver and container toolkit.
FROM base AS cuda
RUN --mount=target=/source cd /source && pip install --no-cache-dir -c constraints.txt ".[gpu]" "onnxruntime-gpu[cuda,cudnn]"
ENV NVIDIA_DRIVER_CAPABILITIES=compute,utility
ENV SHUTTERLINE_DEVICE=cuda
USER 10001

FROM base AS cpu
RUN --mount=target=/source cd /source && pip install --no-cache-dir -c constraints.txt ".[cpu]"
USER 10001
