# docker compose -f docker-compose.yml -f docker-compose.gpu.yml up
# Only training uses the GPU, so the API keeps the small CPU image.
services:
  worker:
    build:
      context: .
      args:
        TORCH: cu130
    deploy:
      resources:
        reservations:
          devices:
            - driver: nvidia
              count: 1
              capabilities: [gpu]
