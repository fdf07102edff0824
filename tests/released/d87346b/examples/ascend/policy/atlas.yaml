apiVersion: gpuwarden.io/v1alpha1
kind: AdmissionPolicy
metadata:
  name: default
spec:
  flavors:
    atlas-800: {deviceCounts: Ascend910}
  ascend:  # as in the init-params of MindCluster's scheduler
    nslbVersion: "1.0"
    presetVirtualDevice: true
---
apiVersion: kueue.x-k8s.io/v1beta2
kind: ResourceFlavor
metadata:
  name: atlas-800
spec:
  nodeLabels:
    accelerator: huawei-Ascend910
---
apiVersion: scheduling.volcano.sh/v1beta1
kind: Queue
metadata:
  name: default
spec:
  capability:
    huawei.com/Ascend910: 40
