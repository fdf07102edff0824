# The hardware. These are Kueue's own kinds, so existing Kueue files can be used as they are.
apiVersion: kueue.x-k8s.io/v1beta2
kind: Topology
metadata:
  name: datacenter
spec:
  levels:  # node labels, widest first
    - nodeLabel: example.com/block
    - nodeLabel: example.com/rack
    - nodeLabel: kubernetes.io/hostname  # listing it lets gpuwarden pin pods to hosts
---
apiVersion: kueue.x-k8s.io/v1beta2
kind: ResourceFlavor
metadata:
  name: h100
spec:
  topologyName: datacenter
  nodeLabels:  # added to each admitted pod's nodeSelector
    example.com/gpu: h100
  tolerations:  # GPU nodes are tainted, so only admitted pods get onto them
    - {key: nvidia.com/gpu, operator: Exists, effect: NoSchedule}
---
apiVersion: kueue.x-k8s.io/v1beta2
kind: ResourceFlavor
metadata:
  name: a100
spec:
  topologyName: datacenter
  nodeLabels:
    example.com/gpu: a100
  tolerations:
    - {key: nvidia.com/gpu, operator: Exists, effect: NoSchedule}
