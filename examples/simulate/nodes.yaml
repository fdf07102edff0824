# Four racks of four nodes, each with 8 GPUs.
apiVersion: v1
kind: Node
metadata:
  name: gpu-00
  labels: {kubernetes.io/hostname: gpu-00, example.com/rack: rack1, example.com/gpu: h100}
status:
  allocatable: {cpu: "96", memory: 768Gi, nvidia.com/gpu: "8"}
---
apiVersion: v1
kind: Node
metadata:
  name: gpu-01
  labels: {kubernetes.io/hostname: gpu-01, example.com/rack: rack1, example.com/gpu: h100}
status:
  allocatable: {cpu: "96", memory: 768Gi, nvidia.com/gpu: "8"}
---
apiVersion: v1
kind: Node
metadata:
  name: gpu-02
  labels: {kubernetes.io/hostname: gpu-02, example.com/rack: rack1, example.com/gpu: h100}
status:
  allocatable: {cpu: "96", memory: 768Gi, nvidia.com/gpu: "8"}
---
apiVersion: v1
kind: Node
metadata:
  name: gpu-03
  labels: {kubernetes.io/hostname: gpu-03, example.com/rack: rack1, example.com/gpu: h100}
status:
  allocatable: {cpu: "96", memory: 768Gi, nvidia.com/gpu: "8"}
---
apiVersion: v1
kind: Node
metadata:
  name: gpu-04
  labels: {kubernetes.io/hostname: gpu-04, example.com/rack: rack2, example.com/gpu: h100}
status:
  allocatable: {cpu: "96", memory: 768Gi, nvidia.com/gpu: "8"}
---
apiVersion: v1
kind: Node
metadata:
  name: gpu-05
  labels: {kubernetes.io/hostname: gpu-05, example.com/rack: rack2, example.com/gpu: h100}
status:
  allocatable: {cpu: "96", memory: 768Gi, nvidia.com/gpu: "8"}
---
apiVersion: v1
kind: Node
metadata:
  name: gpu-06
  labels: {kubernetes.io/hostname: gpu-06, example.com/rack: rack2, example.com/gpu: h100}
status:
  allocatable: {cpu: "96", memory: 768Gi, nvidia.com/gpu: "8"}
---
apiVersion: v1
kind: Node
metadata:
  name: gpu-07
  labels: {kubernetes.io/hostname: gpu-07, example.com/rack: rack2, example.com/gpu: h100}
status:
  allocatable: {cpu: "96", memory: 768Gi, nvidia.com/gpu: "8"}
---
apiVersion: v1
kind: Node
metadata:
  name: gpu-08
  labels: {kubernetes.io/hostname: gpu-08, example.com/rack: rack3, example.com/gpu: h100}
status:
  allocatable: {cpu: "96", memory: 768Gi, nvidia.com/gpu: "8"}
---
apiVersion: v1
kind: Node
metadata:
  name: gpu-09
  labels: {kubernetes.io/hostname: gpu-09, example.com/rack: rack3, example.com/gpu: h100}
status:
  allocatable: {cpu: "96", memory: 768Gi, nvidia.com/gpu: "8"}
---
apiVersion: v1
kind: Node
metadata:
  name: gpu-10
  labels: {kubernetes.io/hostname: gpu-10, example.com/rack: rack3, example.com/gpu: h100}
status:
  allocatable: {cpu: "96", memory: 768Gi, nvidia.com/gpu: "8"}
---
apiVersion: v1
kind: Node
metadata:
  name: gpu-11
  labels: {kubernetes.io/hostname: gpu-11, example.com/rack: rack3, example.com/gpu: h100}
status:
  allocatable: {cpu: "96", memory: 768Gi, nvidia.com/gpu: "8"}
---
apiVersion: v1
kind: Node
metadata:
  name: gpu-12
  labels: {kubernetes.io/hostname: gpu-12, example.com/rack: rack4, example.com/gpu: h100}
status:
  allocatable: {cpu: "96", memory: 768Gi, nvidia.com/gpu: "8"}
---
apiVersion: v1
kind: Node
metadata:
  name: gpu-13
  labels: {kubernetes.io/hostname: gpu-13, example.com/rack: rack4, example.com/gpu: h100}
status:
  allocatable: {cpu: "96", memory: 768Gi, nvidia.com/gpu: "8"}
---
apiVersion: v1
kind: Node
metadata:
  name: gpu-14
  labels: {kubernetes.io/hostname: gpu-14, example.com/rack: rack4, example.com/gpu: h100}
status:
  allocatable: {cpu: "96", memory: 768Gi, nvidia.com/gpu: "8"}
---
apiVersion: v1
kind: Node
metadata:
  name: gpu-15
  labels: {kubernetes.io/hostname: gpu-15, example.com/rack: rack4, example.com/gpu: h100}
status:
  allocatable: {cpu: "96", memory: 768Gi, nvidia.com/gpu: "8"}
