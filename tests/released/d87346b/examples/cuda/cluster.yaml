# Three generations of GPU, labelled as GPU Feature Discovery labels them.
apiVersion: v1
kind: Node
metadata:
  name: a100
  labels:
    kubernetes.io/hostname: a100
    nvidia.com/gpu.compute.major: "8"
    nvidia.com/gpu.compute.minor: "0"
    nvidia.com/gpu.memory: "40960"
    nvidia.com/cuda.runtime-version.major: "11"
    nvidia.com/cuda.runtime-version.minor: "4"
status:
  capacity: {cpu: "64", memory: 512Gi, pods: "110", nvidia.com/gpu: "2"}
  allocatable: {cpu: "64", memory: 512Gi, pods: "110", nvidia.com/gpu: "2"}
---
apiVersion: v1
kind: Node
metadata:
  name: rtx-2080-ti
  labels:
    kubernetes.io/hostname: rtx-2080-ti
    nvidia.com/gpu.compute.major: "7"
    nvidia.com/gpu.compute.minor: "5"
    nvidia.com/gpu.memory: "11264"
    nvidia.com/cuda.runtime-version.major: "11"
    nvidia.com/cuda.runtime-version.minor: "4"
status:
  capacity: {cpu: "64", memory: 512Gi, pods: "110", nvidia.com/gpu: "2"}
  allocatable: {cpu: "64", memory: 512Gi, pods: "110", nvidia.com/gpu: "2"}
---
apiVersion: v1
kind: Node
metadata:
  name: p40
  labels:
    kubernetes.io/hostname: p40
    nvidia.com/gpu.compute.major: "6"
    nvidia.com/gpu.compute.minor: "1"
    nvidia.com/gpu.memory: "24576"
    nvidia.com/cuda.runtime-version.major: "11"
    nvidia.com/cuda.runtime-version.minor: "4"
status:
  capacity: {cpu: "64", memory: 512Gi, pods: "110", nvidia.com/gpu: "2"}
  allocatable: {cpu: "64", memory: 512Gi, pods: "110", nvidia.com/gpu: "2"}
