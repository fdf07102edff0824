# Refused: only the A100 has the memory, and it cannot run CUDA 9.0.
apiVersion: v1
kind: Pod
metadata:
  name: legacy
  annotations:
    gpuwarden.io/cuda-version: "9.0"
    gpuwarden.io/min-gpu-memory: 32G
spec:
  containers:
    - name: main
      image: busybox
      resources:
        limits: {nvidia.com/gpu: 1}
---
# Admitted to an older card.
apiVersion: v1
kind: Pod
metadata:
  name: declared
  annotations:
    gpuwarden.io/cuda-version: "10.2"
spec:
  containers:
    - name: main
      image: busybox
      resources:
        limits: {nvidia.com/gpu: 2}
---
# Admitted to the A100 with a warning: the card that suits its tag is taken, and a tag never refuses.
apiVersion: v1
kind: Pod
metadata:
  name: tagged
spec:
  containers:
    - name: main
      image: nvcr.io/nvidia/cuda:9.0-devel
      resources:
        limits: {nvidia.com/gpu: 2}
