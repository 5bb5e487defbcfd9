# Gives GPU 0 to one worker, which then runs what both have built.
services:
  worker-cuda13:
    deploy:
      resources:
        reservations:
          devices: [{ driver: nvidia, device_ids: ["0"], capabilities: [gpu] }]
