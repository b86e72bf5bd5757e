# Gives the server a GPU, through NVIDIA's Container Toolkit:
#   docker compose -f compose.yaml -f compose.gpu.yaml up
services:
  server:
    environment:
      WARPSTRING_BACKEND: cuda
    deploy:
      resources:
        reservations:
          devices:
            - driver: nvidia
              device_ids: ["${GPU:-0}"]
              capabilities: [gpu]
