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
  kinds:
    # No `suspend`, since its operator acts on no such field. It waits with its pods gated.
    - apiVersion: mindxdl.gitee.com/v1
      kind: AscendJob
      plural: ascendjobs
      podSets:
        - {map: spec.replicaSpecs, template: template, count: replicas}
      finished: {conditions: [Succeeded, Failed]}
      rankLabel: training.kubeflow.org/replica-index
      priorityClass: spec.runPolicy.schedulingPolicy.priorityClass
      volcanoQueue: spec.runPolicy.schedulingPolicy.queue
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
