# Six simulated GPU nodes, in the shape that `kubectl get nodes -o yaml` prints.
# a100-2 has lost a GPU: its allocatable is below its capacity.
apiVersion: v1
kind: Node
metadata:
  name: h100-1
  labels:
    kubernetes.io/hostname: h100-1
    example.com/gpu: h100
    example.com/block: b1
    example.com/rack: rack1
spec:
  taints:
    - {key: nvidia.com/gpu, value: present, effect: NoSchedule}
status:
  capacity: {cpu: "128", memory: 1Ti, pods: "110", nvidia.com/gpu: "8"}
  allocatable: {cpu: "128", memory: 1Ti, pods: "110", nvidia.com/gpu: "8"}
  conditions:
    - {type: Ready, status: "True"}
---
apiVersion: v1
kind: Node
metadata:
  name: h100-2
  labels:
    kubernetes.io/hostname: h100-2
    example.com/gpu: h100
    example.com/block: b1
    example.com/rack: rack1
spec:
  taints:
    - {key: nvidia.com/gpu, value: present, effect: NoSchedule}
status:
  capacity: {cpu: "128", memory: 1Ti, pods: "110", nvidia.com/gpu: "8"}
  allocatable: {cpu: "128", memory: 1Ti, pods: "110", nvidia.com/gpu: "8"}
  conditions:
    - {type: Ready, status: "True"}
---
apiVersion: v1
kind: Node
metadata:
  name: h100-3
  labels:
    kubernetes.io/hostname: h100-3
    example.com/gpu: h100
    example.com/block: b1
    example.com/rack: rack2
spec:
  taints:
    - {key: nvidia.com/gpu, value: present, effect: NoSchedule}
status:
  capacity: {cpu: "128", memory: 1Ti, pods: "110", nvidia.com/gpu: "8"}
  allocatable: {cpu: "128", memory: 1Ti, pods: "110", nvidia.com/gpu: "8"}
  conditions:
    - {type: Ready, status: "True"}
---
apiVersion: v1
kind: Node
metadata:
  name: h100-4
  labels:
    kubernetes.io/hostname: h100-4
    example.com/gpu: h100
    example.com/block: b1
    example.com/rack: rack2
spec:
  taints:
    - {key: nvidia.com/gpu, value: present, effect: NoSchedule}
status:
  capacity: {cpu: "128", memory: 1Ti, pods: "110", nvidia.com/gpu: "8"}
  allocatable: {cpu: "128", memory: 1Ti, pods: "110", nvidia.com/gpu: "8"}
  conditions:
    - {type: Ready, status: "True"}
---
apiVersion: v1
kind: Node
metadata:
  name: a100-1
  labels:
    kubernetes.io/hostname: a100-1
    example.com/gpu: a100
    example.com/block: b2
    example.com/rack: rack3
spec:
  taints:
    - {key: nvidia.com/gpu, value: present, effect: NoSchedule}
status:
  capacity: {cpu: "64", memory: 512Gi, pods: "110", nvidia.com/gpu: "4"}
  allocatable: {cpu: "64", memory: 512Gi, pods: "110", nvidia.com/gpu: "4"}
  conditions:
    - {type: Ready, status: "True"}
---
apiVersion: v1
kind: Node
metadata:
  name: a100-2
  labels:
    kubernetes.io/hostname: a100-2
    example.com/gpu: a100
    example.com/block: b2
    example.com/rack: rack3
spec:
  taints:
    - {key: nvidia.com/gpu, value: present, effect: NoSchedule}
status:
  capacity: {cpu: "64", memory: 512Gi, pods: "110", nvidia.com/gpu: "4"}
  allocatable: {cpu: "64", memory: 512Gi, pods: "110", nvidia.com/gpu: "3"}
  conditions:
    - {type: Ready, status: "True"}
