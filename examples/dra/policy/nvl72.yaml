apiVersion: gpuwarden.io/v1alpha1
kind: AdmissionPolicy
metadata: {name: default}
spec:
  deviceClaims: Count
---
apiVersion: kueue.x-k8s.io/v1beta2
kind: Topology
metadata: {name: nvlink}
spec:
  levels:
    - nodeLabel: nvidia.com/gpu.clique  # one NVLink partition: on an NVL72, up to 18 nodes
    - nodeLabel: kubernetes.io/hostname
---
apiVersion: kueue.x-k8s.io/v1beta2
kind: ResourceFlavor
metadata: {name: gb200}
spec:
  nodeLabels: {example.com/gpu: gb200}
  topologyName: nvlink
---
apiVersion: kueue.x-k8s.io/v1beta2
kind: ClusterQueue
metadata: {name: team}
spec:
  namespaceSelector: {}
  resourceGroups:
    - coveredResources: [nvidia.com/gpu]
      flavors:
        - name: gb200
          resources:
            - {name: nvidia.com/gpu, nominalQuota: 12}
---
apiVersion: kueue.x-k8s.io/v1beta2
kind: LocalQueue
metadata: {name: default, namespace: default}
spec: {clusterQueue: team}
