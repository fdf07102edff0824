apiVersion: resource.k8s.io/v1
kind: ResourceClaimTemplate
metadata: {name: four-gpus}
spec:
  spec:
    devices:
      requests:
        - name: gpus
          exactly: {deviceClassName: gpu.nvidia.com, count: 4}
---
# In a cluster, NVIDIA's driver makes this one from a ComputeDomain.
apiVersion: resource.k8s.io/v1
kind: ResourceClaimTemplate
metadata: {name: nvlink}
spec:
  spec:
    devices:
      requests:
        - name: channel
          exactly: {deviceClassName: compute-domain-default-channel.nvidia.com}
---
apiVersion: batch/v1
kind: Job
metadata: {name: train}
spec:
  parallelism: 2
  completions: 2
  completionMode: Indexed
  template:
    metadata:
      annotations:
        # A channel does not keep the pods in one NVLink partition. This does.
        kueue.x-k8s.io/podset-required-topology: nvidia.com/gpu.clique
    spec:
      restartPolicy: Never
      resourceClaims:
        - {name: gpus, resourceClaimTemplateName: four-gpus}
        - {name: nvlink, resourceClaimTemplateName: nvlink}
      containers:
        - name: main
          image: busybox
          resources:
            claims: [{name: gpus}, {name: nvlink}]
