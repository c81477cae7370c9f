# docker compose -f docker-compose.yml -f docker-compose.gpu.yml up
# Only training uses the GPU, so the API keeps the small CPU image.
services:
  worker:
    build:
      context: .
      args:
        TORCH: cu130
    environment:
      DEEPCF_DEVICE: cuda  # so that a GPU that cannot be used is an error
    deploy:
      resources:
        reservations:
          devices:
            - driver: nvidia
              count: 1
              capabilities: [gpu]
