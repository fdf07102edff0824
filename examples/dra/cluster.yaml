# Three made-up nodes of two NVLink partitions, with four GPUs and one channel each.
apiVersion: resource.k8s.io/v1
kind: DeviceClass
metadata: {name: gpu.nvidia.com}
spec:
  selectors:
    - cel: {expression: device.driver == "gpu.nvidia.com"}
---
apiVersion: resource.k8s.io/v1
kind: DeviceClass
metadata: {name: compute-domain-default-channel.nvidia.com}
spec:
  selectors:
    - cel: {expression: device.driver == "compute-domain.nvidia.com"}
---
apiVersion: v1
kind: Node
metadata:
  name: a1
  labels: {kubernetes.io/hostname: a1, example.com/gpu: gb200, nvidia.com/gpu.clique: fabric.1}
status:
  allocatable: {cpu: 140, memory: 900Gi}
---
apiVersion: resource.k8s.io/v1
kind: ResourceSlice
metadata: {name: a1-gpus}
spec:
  driver: gpu.nvidia.com
  nodeName: a1
  pool: {name: a1, generation: 1, resourceSliceCount: 1}
  devices:
    - &gpu {name: gpu-0, attributes: {type: {string: gpu}}, capacity: {memory: {value: 186Gi}}}
    - {<<: *gpu, name: gpu-1}
    - {<<: *gpu, name: gpu-2}
    - {<<: *gpu, name: gpu-3}
---
apiVersion: resource.k8s.io/v1
kind: ResourceSlice
metadata: {name: a1-channel}
spec:
  driver: compute-domain.nvidia.com
  nodeName: a1
  pool: {name: a1, generation: 1, resourceSliceCount: 1}
  devices:
    - {name: channel-0, attributes: {type: {string: channel}}}
---
apiVersion: v1
kind: Node
metadata:
  name: b1
  labels: {kubernetes.io/hostname: b1, example.com/gpu: gb200, nvidia.com/gpu.clique: fabric.2}
status:
  allocatable: {cpu: 140, memory: 900Gi}
---
apiVersion: resource.k8s.io/v1
kind: ResourceSlice
metadata: {name: b1-gpus}
spec:
  driver: gpu.nvidia.com
  nodeName: b1
  pool: {name: b1, generation: 1, resourceSliceCount: 1}
  devices:
    - &gpu {name: gpu-0, attributes: {type: {string: gpu}}, capacity: {memory: {value: 186Gi}}}
    - {<<: *gpu, name: gpu-1}
    - {<<: *gpu, name: gpu-2}
    - {<<: *gpu, name: gpu-3}
---
apiVersion: resource.k8s.io/v1
kind: ResourceSlice
metadata: {name: b1-channel}
spec:
  driver: compute-domain.nvidia.com
  nodeName: b1
  pool: {name: b1, generation: 1, resourceSliceCount: 1}
  devices:
    - {name: channel-0, attributes: {type: {string: channel}}}
---
apiVersion: v1
kind: Node
metadata:
  name: b2
  labels: {kubernetes.io/hostname: b2, example.com/gpu: gb200, nvidia.com/gpu.clique: fabric.2}
status:
  allocatable: {cpu: 140, memory: 900Gi}
---
apiVersion: resource.k8s.io/v1
kind: ResourceSlice
metadata: {name: b2-gpus}
spec:
  driver: gpu.nvidia.com
  nodeName: b2
  pool: {name: b2, generation: 1, resourceSliceCount: 1}
  devices:
    - &gpu {name: gpu-0, attributes: {type: {string: gpu}}, capacity: {memory: {value: 186Gi}}}
    - {<<: *gpu, name: gpu-1}
    - {<<: *gpu, name: gpu-2}
    - {<<: *gpu, name: gpu-3}
---
apiVersion: resource.k8s.io/v1
kind: ResourceSlice
metadata: {name: b2-channel}
spec:
  driver: compute-domain.nvidia.com
  nodeName: b2
  pool: {name: b2, generation: 1, resourceSliceCount: 1}
  devices:
    - {name: channel-0, attributes: {type: {string: channel}}}
