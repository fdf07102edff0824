---
apiVersion: gpuwarden.io/v1alpha1
kind: Snapshot
metadata:
  name: cluster
spec:
  version: 1
  takenAt: '2026-12-25T17:31:50Z'
  listed:
  - Node
  - Namespace
  - LimitRange
  - PersistentVolumeClaim
  - PersistentVolume
  - PriorityClass
  - RuntimeClass
  - Queue
  - ConfigMap
  - Numatopology
  - NodeResourceTopology
  - Pod
  - Job
  - TFJob
  - PyTorchJob
  - MPIJob
  - MutatingWebhookConfiguration
  - ValidatingWebhookConfiguration
  - Lease
  - Certificate
---
apiVersion: v1
kind: Node
metadata:
  name: a100
  uid: ba207eb7-f8e5-41e4-9f72-c4a61c677f87
  labels:
    example.com/block: b1
    example.com/rack: r1
    kubernetes.io/hostname: a100
    nvidia.com/cuda.runtime-version.major: '11'
    nvidia.com/cuda.runtime-version.minor: '4'
    nvidia.com/gpu.compute.major: '8'
    nvidia.com/gpu.compute.minor: '0'
    nvidia.com/gpu.memory: '40960'
    pool: gpu
  creationTimestamp: '2026-12-25T17:31:29Z'
spec: {}
status:
  capacity:
    cpu: '64'
    memory: 512Gi
    nvidia.com/gpu: '8'
    pods: '110'
  allocatable:
    cpu: '64'
    memory: 512Gi
    nvidia.com/gpu: '8'
    pods: '110'
  conditions:
  - type: Ready
    status: 'True'
---
apiVersion: v1
kind: Node
metadata:
  name: atlas-1
  uid: b8589c42-b1e0-4ea4-a93a-9c9de5b5af1c
  labels:
    example.com/block: b1
    example.com/rack: r4
    kubernetes.io/hostname: atlas-1
    pool: atlas
  creationTimestamp: '2026-12-25T17:31:30Z'
spec: {}
status:
  capacity:
    cpu: '64'
    huawei.com/Ascend910: '8'
    memory: 512Gi
    nvidia.com/gpu: '0'
    pods: '110'
  allocatable:
    cpu: '64'
    huawei.com/Ascend910: '8'
    memory: 512Gi
    nvidia.com/gpu: '0'
    pods: '110'
  addresses:
  - type: InternalIP
    address: 192.0.2.1
  conditions:
  - type: Ready
    status: 'True'
---
apiVersion: v1
kind: Node
metadata:
  name: atlas-2
  uid: 57ace209-7c9c-4d2e-8ef0-16648b548f27
  labels:
    example.com/block: b1
    example.com/rack: r4
    kubernetes.io/hostname: atlas-2
    pool: atlas
  creationTimestamp: '2026-12-25T17:31:30Z'
spec: {}
status:
  capacity:
    cpu: '64'
    huawei.com/Ascend910: '8'
    memory: 512Gi
    nvidia.com/gpu: '0'
    pods: '110'
  allocatable:
    cpu: '64'
    huawei.com/Ascend910: '8'
    memory: 512Gi
    nvidia.com/gpu: '0'
    pods: '110'
  addresses:
  - type: InternalIP
    address: 192.0.2.2
  conditions:
  - type: Ready
    status: 'True'
---
apiVersion: v1
kind: Node
metadata:
  name: big-1
  uid: cc97ff80-a6bf-43fe-b8ea-4f23e0ee6a57
  labels:
    example.com/block: b1
    example.com/rack: r5
    kubernetes.io/hostname: big-1
    pool: big
  creationTimestamp: '2026-12-25T17:31:30Z'
spec: {}
status:
  capacity:
    cpu: '64'
    memory: 512Gi
    nvidia.com/gpu: '16'
    pods: '110'
  allocatable:
    cpu: '64'
    memory: 512Gi
    nvidia.com/gpu: '16'
    pods: '110'
  conditions:
  - type: Ready
    status: 'True'
---
apiVersion: v1
kind: Node
metadata:
  name: big-2
  uid: 6be8de06-ed11-4cb1-a566-4fea0795ccc9
  labels:
    example.com/block: b1
    example.com/rack: r6
    kubernetes.io/hostname: big-2
    pool: big
  creationTimestamp: '2026-12-25T17:31:30Z'
spec: {}
status:
  capacity:
    cpu: '64'
    memory: 512Gi
    nvidia.com/gpu: '8'
    pods: '110'
  allocatable:
    cpu: '64'
    memory: 512Gi
    nvidia.com/gpu: '8'
    pods: '110'
  conditions:
  - type: Ready
    status: 'True'
---
apiVersion: v1
kind: Node
metadata:
  name: frail-1
  uid: 6168daf9-bab6-4296-8927-95075c4b9bef
  labels:
    example.com/block: b1
    example.com/rack: r3
    kubernetes.io/hostname: frail-1
    pool: frail
  creationTimestamp: '2026-12-25T17:31:30Z'
spec:
  unschedulable: true
status:
  capacity:
    cpu: '64'
    memory: 512Gi
    nvidia.com/gpu: '2'
    pods: '110'
  allocatable:
    cpu: '64'
    memory: 512Gi
    nvidia.com/gpu: '2'
    pods: '110'
  conditions:
  - type: Ready
    status: 'True'
---
apiVersion: v1
kind: Node
metadata:
  name: frail-2
  uid: 37f93208-bea8-47b6-898d-7eb2df0f13c3
  labels:
    example.com/block: b1
    example.com/rack: r3
    kubernetes.io/hostname: frail-2
    pool: frail
  creationTimestamp: '2026-12-25T17:31:30Z'
spec: {}
status:
  capacity:
    cpu: '64'
    memory: 512Gi
    nvidia.com/gpu: '2'
    pods: '110'
  allocatable:
    cpu: '64'
    memory: 512Gi
    nvidia.com/gpu: '2'
    pods: '110'
  conditions:
  - type: Ready
    status: 'True'
---
apiVersion: v1
kind: Node
metadata:
  name: frail-3
  uid: 58918676-1761-4934-a7b6-910b5a3d264a
  labels:
    example.com/block: b1
    example.com/rack: r3
    kubernetes.io/hostname: frail-3
    pool: frail
  creationTimestamp: '2026-12-25T17:31:30Z'
spec:
  unschedulable: true
status:
  capacity:
    cpu: '64'
    memory: 512Gi
    nvidia.com/gpu: '2'
    pods: '110'
  allocatable:
    cpu: '64'
    memory: 512Gi
    nvidia.com/gpu: '2'
    pods: '110'
  conditions:
  - type: Ready
    status: 'True'
---
apiVersion: v1
kind: Node
metadata:
  name: p40
  uid: 1f36513e-e67a-47b7-b1f9-bd32225b8281
  labels:
    example.com/block: b1
    example.com/rack: r1
    kubernetes.io/hostname: p40
    nvidia.com/cuda.runtime-version.major: '11'
    nvidia.com/cuda.runtime-version.minor: '4'
    nvidia.com/gpu.compute.major: '6'
    nvidia.com/gpu.compute.minor: '1'
    nvidia.com/gpu.memory: '24576'
    pool: gpu
  creationTimestamp: '2026-12-25T17:31:30Z'
spec: {}
status:
  capacity:
    cpu: '64'
    memory: 512Gi
    nvidia.com/gpu: '8'
    pods: '110'
  allocatable:
    cpu: '64'
    memory: 512Gi
    nvidia.com/gpu: '8'
    pods: '110'
  conditions:
  - type: Ready
    status: 'True'
---
apiVersion: v1
kind: Node
metadata:
  name: zoned
  uid: ed6fa33c-3d10-471b-83aa-aa4c71b62b2e
  labels:
    example.com/block: b1
    example.com/rack: r2
    kubernetes.io/hostname: zoned
    pool: numa
  creationTimestamp: '2026-12-25T17:31:29Z'
spec: {}
status:
  capacity:
    cpu: '64'
    memory: 512Gi
    nvidia.com/gpu: '8'
    pods: '110'
  allocatable:
    cpu: '64'
    memory: 512Gi
    nvidia.com/gpu: '8'
    pods: '110'
  conditions:
  - type: Ready
    status: 'True'
---
apiVersion: v1
kind: Namespace
metadata:
  name: default
  uid: 838460e6-cf8c-4df7-8bd0-de55c9533f1c
  labels:
    kubernetes.io/metadata.name: default
  creationTimestamp: '2026-12-25T17:31:23Z'
---
apiVersion: v1
kind: Namespace
metadata:
  name: gpuwarden
  uid: d2b9a3c1-d1ab-42ef-a2e4-019478d1c6a2
  labels:
    kubernetes.io/metadata.name: gpuwarden
  creationTimestamp: '2026-12-25T17:31:32Z'
---
apiVersion: v1
kind: Namespace
metadata:
  name: kube-node-lease
  uid: 318a4c20-da3b-41de-92d1-7759e1828596
  labels:
    kubernetes.io/metadata.name: kube-node-lease
  creationTimestamp: '2026-12-25T17:31:23Z'
---
apiVersion: v1
kind: Namespace
metadata:
  name: kube-public
  uid: d1a17b5e-fd6d-4e98-9c33-0d5897c2280c
  labels:
    kubernetes.io/metadata.name: kube-public
  creationTimestamp: '2026-12-25T17:31:23Z'
---
apiVersion: v1
kind: Namespace
metadata:
  name: kube-system
  uid: 0358d6b9-d7fe-4158-b9cd-d10f4ba80a53
  labels:
    kubernetes.io/metadata.name: kube-system
  creationTimestamp: '2026-12-25T17:31:23Z'
---
apiVersion: scheduling.k8s.io/v1
kind: PriorityClass
metadata:
  name: high
  uid: 82733c84-058b-42fb-b517-f958c02ad4c8
  creationTimestamp: '2026-12-25T17:31:29Z'
value: 100
---
apiVersion: scheduling.k8s.io/v1
kind: PriorityClass
metadata:
  name: system-cluster-critical
  uid: 0b49529e-7bd9-4962-a5ca-c18b850830f3
  creationTimestamp: '2026-12-25T17:31:24Z'
value: 2000000000
---
apiVersion: scheduling.k8s.io/v1
kind: PriorityClass
metadata:
  name: system-node-critical
  uid: 42eb42c4-45ee-46b3-9464-a1cb92ad86af
  creationTimestamp: '2026-12-25T17:31:24Z'
value: 2000001000
---
apiVersion: scheduling.volcano.sh/v1beta1
kind: Queue
metadata:
  name: training
  uid: 839d8ba6-a79b-42da-acef-f30b38b8d772
  creationTimestamp: '2026-12-25T17:31:29Z'
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: basic-tor-node-cm
  namespace: kube-system
  uid: 115a4552-3936-429e-8e98-e5d1cd56a76f
  creationTimestamp: '2026-12-25T17:31:29Z'
data:
  tor_info: '{"server_list": [{"tor_id": 0, "tor_ip": "198.51.100.1", "server": [{"server_ip": "192.0.2.1"}, {"server_ip": "192.0.2.2"}]}]}'
---
apiVersion: nodeinfo.volcano.sh/v1alpha1
kind: Numatopology
metadata:
  name: zoned
  uid: 008f6d39-b7f0-4734-8f8a-f186fe4fd8d6
  creationTimestamp: '2026-12-25T17:31:29Z'
spec:
  cpuDetail:
    '0': {}
    '1': {}
    '2': {}
    '3': {}
    '4':
      numa: 2
    '5':
      numa: 2
    '6':
      numa: 2
    '7':
      numa: 2
  numares:
    cpu:
      allocatable: 0-3,4-7
      capacity: 8
  policies:
    CPUManagerPolicy: static
    TopologyManagerPolicy: single-numa-node
---
apiVersion: topology.node.k8s.io/v1alpha2
kind: NodeResourceTopology
metadata:
  name: zoned
  uid: 09d53854-a54f-4ad9-a200-4e4d753b8061
  creationTimestamp: '2026-12-25T17:31:29Z'
zones:
- name: node-0
  resources:
  - allocatable: '4'
    available: '4'
    capacity: '4'
    name: nvidia.com/gpu
  type: Node
- name: node-1
  resources:
  - allocatable: '4'
    available: '4'
    capacity: '4'
    name: nvidia.com/gpu
  type: Node
attributes:
- name: topologyManagerPolicy
  value: single-numa-node
- name: topologyManagerScope
  value: container
---
apiVersion: v1
kind: Pod
metadata:
  name: admitted-0-dmj64
  generateName: admitted-0-
  namespace: default
  uid: 6047c165-da1d-458a-948b-637424ba5cae
  labels:
    batch.kubernetes.io/controller-uid: 01248063-bf94-4643-818c-3f0b636ec48b
    batch.kubernetes.io/job-completion-index: '0'
    batch.kubernetes.io/job-name: admitted
    controller-uid: 01248063-bf94-4643-818c-3f0b636ec48b
    gpuwarden.io/pod-set: main
    job-name: admitted
  creationTimestamp: '2026-12-25T17:31:35Z'
  annotations:
    batch.kubernetes.io/job-completion-index: '0'
    gpuwarden.io/stamp: '{"v":1,"claim":"7bb884a248fd4e1021fe","state":"admitted","queue":"team","root":"01248063-bf94-4643-818c-3f0b636ec48b","podSets":[{"name":"main","count":1,"requests":{"nvidia.com/gpu":"4"},"flavors":["gpu"],"nodes":{"a100":1},"pin":["kubernetes.io/hostname"],"domain":{"example.com/block":"b1","example.com/rack":"r1"},"slicePath":["kubernetes.io/hostname"],"sliceSize":2}],"added":{"main":{"spec":{"nodeSelector":{"kubernetes.io/hostname":"a100"}}}}}'
    kueue.x-k8s.io/podset-required-topology: example.com/rack
    kueue.x-k8s.io/podset-slice-required-topology: kubernetes.io/hostname
    kueue.x-k8s.io/podset-slice-size: '2'
  ownerReferences:
  - apiVersion: batch/v1
    kind: Job
    name: admitted
    uid: 01248063-bf94-4643-818c-3f0b636ec48b
    controller: true
spec:
  nodeName: a100
  nodeSelector:
    kubernetes.io/hostname: a100
    pool: gpu
  tolerations:
  - key: nvidia.com/gpu
    operator: Exists
    effect: NoSchedule
  - key: node.kubernetes.io/not-ready
    operator: Exists
    effect: NoExecute
    tolerationSeconds: 300
  - key: node.kubernetes.io/unreachable
    operator: Exists
    effect: NoExecute
    tolerationSeconds: 300
  schedulerName: default-scheduler
  priority: 0
  restartPolicy: Never
  containers:
  - name: main
    image: busybox
    resources:
      limits:
        nvidia.com/gpu: '4'
      requests:
        nvidia.com/gpu: '4'
  volumes:
  - name: kube-api-access-mbrgv
    projected: {}
status:
  phase: Running
  qosClass: BestEffort
  conditions:
  - type: Ready
    status: 'True'
  - type: PodScheduled
    status: 'True'
---
apiVersion: v1
kind: Pod
metadata:
  name: admitted-1-rtsrn
  generateName: admitted-1-
  namespace: default
  uid: 2faa138e-e243-4075-b991-45cfe30644da
  labels:
    batch.kubernetes.io/controller-uid: 01248063-bf94-4643-818c-3f0b636ec48b
    batch.kubernetes.io/job-completion-index: '1'
    batch.kubernetes.io/job-name: admitted
    controller-uid: 01248063-bf94-4643-818c-3f0b636ec48b
    gpuwarden.io/pod-set: main
    job-name: admitted
  creationTimestamp: '2026-12-25T17:31:35Z'
  annotations:
    batch.kubernetes.io/job-completion-index: '1'
    gpuwarden.io/stamp: '{"v":1,"claim":"ffc9a53fee932fd041b4","state":"admitted","queue":"team","root":"01248063-bf94-4643-818c-3f0b636ec48b","podSets":[{"name":"main","count":1,"requests":{"nvidia.com/gpu":"4"},"flavors":["gpu"],"nodes":{"a100":1},"pin":["kubernetes.io/hostname"],"domain":{"example.com/block":"b1","example.com/rack":"r1"},"slicePath":["kubernetes.io/hostname"],"sliceSize":2}],"added":{"main":{"spec":{"nodeSelector":{"kubernetes.io/hostname":"a100"}}}}}'
    kueue.x-k8s.io/podset-required-topology: example.com/rack
    kueue.x-k8s.io/podset-slice-required-topology: kubernetes.io/hostname
    kueue.x-k8s.io/podset-slice-size: '2'
  ownerReferences:
  - apiVersion: batch/v1
    kind: Job
    name: admitted
    uid: 01248063-bf94-4643-818c-3f0b636ec48b
    controller: true
spec:
  nodeName: a100
  nodeSelector:
    kubernetes.io/hostname: a100
    pool: gpu
  tolerations:
  - key: nvidia.com/gpu
    operator: Exists
    effect: NoSchedule
  - key: node.kubernetes.io/not-ready
    operator: Exists
    effect: NoExecute
    tolerationSeconds: 300
  - key: node.kubernetes.io/unreachable
    operator: Exists
    effect: NoExecute
    tolerationSeconds: 300
  schedulerName: default-scheduler
  priority: 0
  restartPolicy: Never
  containers:
  - name: main
    image: busybox
    resources:
      limits:
        nvidia.com/gpu: '4'
      requests:
        nvidia.com/gpu: '4'
  volumes:
  - name: kube-api-access-bt9xk
    projected: {}
status:
  phase: Running
  qosClass: BestEffort
  conditions:
  - type: Ready
    status: 'True'
  - type: PodScheduled
    status: 'True'
---
apiVersion: v1
kind: Pod
metadata:
  name: ascend-0-mkgzn
  generateName: ascend-0-
  namespace: default
  uid: 25538514-1da2-44a6-b5b3-19525a9d740e
  labels:
    batch.kubernetes.io/controller-uid: 6dac37c2-3a5e-46b5-84bc-8fbc5731a9b4
    batch.kubernetes.io/job-completion-index: '0'
    batch.kubernetes.io/job-name: ascend
    controller-uid: 6dac37c2-3a5e-46b5-84bc-8fbc5731a9b4
    gpuwarden.io/pod-set: main
    job-name: ascend
    tor-affinity: large-model-schema
  creationTimestamp: '2026-12-25T17:31:37Z'
  annotations:
    batch.kubernetes.io/job-completion-index: '0'
    gpuwarden.io/stamp: '{"v":1,"claim":"126a30927fb755573aa0","state":"admitted","queue":"ascend","root":"6dac37c2-3a5e-46b5-84bc-8fbc5731a9b4","podSets":[{"name":"main","count":1,"requests":{"huawei.com/Ascend910":"8"},"flavors":["atlas"],"nodes":{"atlas-1":1},"pin":["kubernetes.io/hostname"],"switchRole":"filler"}],"added":{"main":{"spec":{"nodeSelector":{"kubernetes.io/hostname":"atlas-1"}}}}}'
  ownerReferences:
  - apiVersion: batch/v1
    kind: Job
    name: ascend
    uid: 6dac37c2-3a5e-46b5-84bc-8fbc5731a9b4
    controller: true
spec:
  nodeName: atlas-1
  nodeSelector:
    kubernetes.io/hostname: atlas-1
    pool: atlas
  tolerations:
  - key: node.kubernetes.io/not-ready
    operator: Exists
    effect: NoExecute
    tolerationSeconds: 300
  - key: node.kubernetes.io/unreachable
    operator: Exists
    effect: NoExecute
    tolerationSeconds: 300
  schedulerName: default-scheduler
  priority: 0
  restartPolicy: Never
  containers:
  - name: main
    image: busybox
    resources:
      limits:
        huawei.com/Ascend910: '8'
      requests:
        huawei.com/Ascend910: '8'
  volumes:
  - name: kube-api-access-zbg7j
    projected: {}
status:
  phase: Running
  qosClass: BestEffort
  conditions:
  - type: Ready
    status: 'True'
  - type: PodScheduled
    status: 'True'
---
apiVersion: v1
kind: Pod
metadata:
  name: ascend-1-cxxqt
  generateName: ascend-1-
  namespace: default
  uid: ed0eb54a-f4a6-42fc-bbec-70334c89b04f
  labels:
    batch.kubernetes.io/controller-uid: 6dac37c2-3a5e-46b5-84bc-8fbc5731a9b4
    batch.kubernetes.io/job-completion-index: '1'
    batch.kubernetes.io/job-name: ascend
    controller-uid: 6dac37c2-3a5e-46b5-84bc-8fbc5731a9b4
    gpuwarden.io/pod-set: main
    job-name: ascend
    tor-affinity: large-model-schema
  creationTimestamp: '2026-12-25T17:31:37Z'
  annotations:
    batch.kubernetes.io/job-completion-index: '1'
    gpuwarden.io/stamp: '{"v":1,"claim":"771b253c18972957558a","state":"admitted","queue":"ascend","root":"6dac37c2-3a5e-46b5-84bc-8fbc5731a9b4","podSets":[{"name":"main","count":1,"requests":{"huawei.com/Ascend910":"8"},"flavors":["atlas"],"nodes":{"atlas-2":1},"pin":["kubernetes.io/hostname"],"switchRole":"filler"}],"added":{"main":{"spec":{"nodeSelector":{"kubernetes.io/hostname":"atlas-2"}}}}}'
  ownerReferences:
  - apiVersion: batch/v1
    kind: Job
    name: ascend
    uid: 6dac37c2-3a5e-46b5-84bc-8fbc5731a9b4
    controller: true
spec:
  nodeName: atlas-2
  nodeSelector:
    kubernetes.io/hostname: atlas-2
    pool: atlas
  tolerations:
  - key: node.kubernetes.io/not-ready
    operator: Exists
    effect: NoExecute
    tolerationSeconds: 300
  - key: node.kubernetes.io/unreachable
    operator: Exists
    effect: NoExecute
    tolerationSeconds: 300
  schedulerName: default-scheduler
  priority: 0
  restartPolicy: Never
  containers:
  - name: main
    image: busybox
    resources:
      limits:
        huawei.com/Ascend910: '8'
      requests:
        huawei.com/Ascend910: '8'
  volumes:
  - name: kube-api-access-xrf8r
    projected: {}
status:
  phase: Running
  qosClass: BestEffort
  conditions:
  - type: Ready
    status: 'True'
  - type: PodScheduled
    status: 'True'
---
apiVersion: v1
kind: Pod
metadata:
  name: cuda
  namespace: default
  uid: 17517e53-04bb-4868-ab21-4c7e929ec58f
  labels:
    gpuwarden.io/pod-set: main
    kueue.x-k8s.io/queue-name: team
  creationTimestamp: '2026-12-25T17:31:35Z'
  annotations:
    gpuwarden.io/cuda-version: '10.2'
    gpuwarden.io/min-gpu-memory: 16G
    gpuwarden.io/stamp: '{"v":1,"claim":"0d1d089f28df3fa3da99","state":"admitted","queue":"team","podSets":[{"name":"main","count":1,"requests":{"nvidia.com/gpu":"2"},"flavors":["gpu"],"nodes":{"p40":1},"pin":["kubernetes.io/hostname"]}],"added":{"main":{"metadata":{"labels":{"gpuwarden.io/pod-set":"main"}},"spec":{"nodeSelector":{"pool":"gpu","kubernetes.io/hostname":"p40"},"tolerations":[{"key":"nvidia.com/gpu","operator":"Exists","effect":"NoSchedule"}]}}}}'
spec:
  nodeName: p40
  nodeSelector:
    kubernetes.io/hostname: p40
    pool: gpu
  tolerations:
  - key: node.kubernetes.io/not-ready
    operator: Exists
    effect: NoExecute
    tolerationSeconds: 300
  - key: node.kubernetes.io/unreachable
    operator: Exists
    effect: NoExecute
    tolerationSeconds: 300
  - key: nvidia.com/gpu
    operator: Exists
    effect: NoSchedule
  schedulerName: default-scheduler
  priority: 0
  restartPolicy: Always
  containers:
  - name: main
    image: busybox
    resources:
      limits:
        nvidia.com/gpu: '2'
      requests:
        nvidia.com/gpu: '2'
  volumes:
  - name: kube-api-access-kxbgv
    projected: {}
status:
  phase: Running
  qosClass: BestEffort
  conditions:
  - type: Ready
    status: 'True'
  - type: PodScheduled
    status: 'True'
---
apiVersion: v1
kind: Pod
metadata:
  name: gated
  namespace: default
  uid: 4615a997-a0a8-4bff-8a86-a7d22b6fb173
  labels:
    gpuwarden.io/pod-set: main
    kueue.x-k8s.io/queue-name: patient
  creationTimestamp: '2026-12-25T17:31:36Z'
  annotations:
    gpuwarden.io/stamp: '{"v":1,"claim":"5d49672290b051a2e5d2","state":"waiting","queue":"patient","since":1798219896405859,"added":{"main":{"metadata":{"labels":{"gpuwarden.io/pod-set":"main"}}}}}'
spec:
  tolerations:
  - key: node.kubernetes.io/not-ready
    operator: Exists
    effect: NoExecute
    tolerationSeconds: 300
  - key: node.kubernetes.io/unreachable
    operator: Exists
    effect: NoExecute
    tolerationSeconds: 300
  schedulerName: default-scheduler
  schedulingGates:
  - name: gpuwarden.io/admission
  priority: 0
  restartPolicy: Always
  containers:
  - name: main
    image: busybox
    resources:
      limits:
        nvidia.com/gpu: '5'
      requests:
        nvidia.com/gpu: '5'
  volumes:
  - name: kube-api-access-jsnss
    projected: {}
status:
  phase: Pending
  qosClass: BestEffort
  conditions:
  - type: PodScheduled
    status: 'False'
    reason: SchedulingGated
    message: Scheduling is blocked due to non-empty scheduling gates
---
apiVersion: v1
kind: Pod
metadata:
  name: moved-0-dzbzw
  generateName: moved-0-
  namespace: default
  uid: 29f48ed5-eddb-4ffc-83a0-0682542992ee
  labels:
    batch.kubernetes.io/controller-uid: f722aaaf-ec5c-423f-ada6-9acb22e8430f
    batch.kubernetes.io/job-completion-index: '0'
    batch.kubernetes.io/job-name: moved
    controller-uid: f722aaaf-ec5c-423f-ada6-9acb22e8430f
    gpuwarden.io/pod-set: main
    job-name: moved
  creationTimestamp: '2026-12-25T17:31:39Z'
  annotations:
    batch.kubernetes.io/job-completion-index: '0'
    gpuwarden.io/stamp: '{"v":1,"claim":"0581e9c7a2abac0b836f","state":"admitted","queue":"repair","root":"f722aaaf-ec5c-423f-ada6-9acb22e8430f","slot":"frail-1","podSets":[{"name":"main","count":1,"requests":{"nvidia.com/gpu":"2"},"flavors":["frail"],"nodes":{"frail-2":1},"pin":["kubernetes.io/hostname"],"domain":{"example.com/block":"b1","example.com/rack":"r3"}}],"added":{"main":{"spec":{"nodeSelector":{"kubernetes.io/hostname":"frail-2"}}}}}'
    kueue.x-k8s.io/podset-required-topology: example.com/rack
  ownerReferences:
  - apiVersion: batch/v1
    kind: Job
    name: moved
    uid: f722aaaf-ec5c-423f-ada6-9acb22e8430f
    controller: true
spec:
  nodeName: frail-2
  nodeSelector:
    kubernetes.io/hostname: frail-2
    pool: frail
  tolerations:
  - key: node.kubernetes.io/not-ready
    operator: Exists
    effect: NoExecute
    tolerationSeconds: 300
  - key: node.kubernetes.io/unreachable
    operator: Exists
    effect: NoExecute
    tolerationSeconds: 300
  schedulerName: default-scheduler
  priority: 0
  restartPolicy: Never
  containers:
  - name: main
    image: busybox
    resources:
      limits:
        nvidia.com/gpu: '2'
      requests:
        nvidia.com/gpu: '2'
  volumes:
  - name: kube-api-access-vdz7d
    projected: {}
status:
  phase: Running
  qosClass: BestEffort
  conditions:
  - type: Ready
    status: 'True'
  - type: PodScheduled
    status: 'True'
---
apiVersion: v1
kind: Pod
metadata:
  name: numa-0-mj2k9
  generateName: numa-0-
  namespace: default
  uid: 992491b3-a779-4db2-b4f0-8e6e63abcdc1
  labels:
    batch.kubernetes.io/controller-uid: 13f30c7d-dfb4-475d-96fa-95857e9d56eb
    batch.kubernetes.io/job-completion-index: '0'
    batch.kubernetes.io/job-name: numa
    controller-uid: 13f30c7d-dfb4-475d-96fa-95857e9d56eb
    gpuwarden.io/pod-set: main
    job-name: numa
  creationTimestamp: '2026-12-25T17:31:37Z'
  annotations:
    batch.kubernetes.io/job-completion-index: '0'
    gpuwarden.io/stamp: '{"v":1,"claim":"6ba0ac8137a1c0bd2a3d","state":"admitted","queue":"aligned","root":"13f30c7d-dfb4-475d-96fa-95857e9d56eb","podSets":[{"name":"main","count":1,"requests":{"cpu":"2","memory":"1Gi","nvidia.com/gpu":"2"},"flavors":["numa"],"nodes":{"zoned":1},"pin":["kubernetes.io/hostname"],"numaPolicy":"single-numa-node","guaranteed":true}],"added":{"main":{"spec":{"nodeSelector":{"kubernetes.io/hostname":"zoned"}}}}}'
    volcano.sh/numa-topology-policy: single-numa-node
  ownerReferences:
  - apiVersion: batch/v1
    kind: Job
    name: numa
    uid: 13f30c7d-dfb4-475d-96fa-95857e9d56eb
    controller: true
spec:
  nodeSelector:
    kubernetes.io/hostname: zoned
    pool: numa
  tolerations:
  - key: node.kubernetes.io/not-ready
    operator: Exists
    effect: NoExecute
    tolerationSeconds: 300
  - key: node.kubernetes.io/unreachable
    operator: Exists
    effect: NoExecute
    tolerationSeconds: 300
  schedulerName: volcano
  priority: 0
  restartPolicy: Never
  containers:
  - name: main
    image: busybox
    resources:
      limits:
        cpu: '2'
        memory: 1Gi
        nvidia.com/gpu: '2'
      requests:
        cpu: '2'
        memory: 1Gi
        nvidia.com/gpu: '2'
  volumes:
  - name: kube-api-access-f29dl
    projected: {}
status:
  phase: Pending
  qosClass: Guaranteed
---
apiVersion: v1
kind: Pod
metadata:
  name: volcano-queue-0-sh2l7
  generateName: volcano-queue-0-
  namespace: default
  uid: 7150ae06-4f3d-48e9-b832-068bf0e9ae88
  labels:
    batch.kubernetes.io/controller-uid: 6de8d47d-0a0d-4060-ad15-d9f2b9de6805
    batch.kubernetes.io/job-completion-index: '0'
    batch.kubernetes.io/job-name: volcano-queue
    controller-uid: 6de8d47d-0a0d-4060-ad15-d9f2b9de6805
    gpuwarden.io/pod-set: main
    job-name: volcano-queue
  creationTimestamp: '2026-12-25T17:31:38Z'
  annotations:
    batch.kubernetes.io/job-completion-index: '0'
    gpuwarden.io/stamp: '{"v":1,"claim":"a06b9301174ff285721f","state":"admitted","queue":"training","root":"6de8d47d-0a0d-4060-ad15-d9f2b9de6805","podSets":[{"name":"main","count":1,"requests":{"nvidia.com/gpu":"1"},"flavors":["big"],"nodes":{"big-1":1},"pin":["kubernetes.io/hostname"],"soft":true}],"added":{"main":{"spec":{"affinity":{"nodeAffinity":{"preferredDuringSchedulingIgnoredDuringExecution":[{"weight":100,"preference":{"matchExpressions":[{"key":"kubernetes.io/hostname","operator":"In","values":["big-1"]}]}}]}}}}}}'
    scheduling.volcano.sh/queue-name: training
  ownerReferences:
  - apiVersion: batch/v1
    kind: Job
    name: volcano-queue
    uid: 6de8d47d-0a0d-4060-ad15-d9f2b9de6805
    controller: true
spec:
  nodeSelector:
    pool: big
  affinity:
    nodeAffinity:
      preferredDuringSchedulingIgnoredDuringExecution:
      - weight: 100
        preference:
          matchExpressions:
          - key: kubernetes.io/hostname
            operator: In
            values:
            - big-1
  tolerations:
  - key: nvidia.com/gpu
    operator: Exists
    effect: NoSchedule
  - key: node.kubernetes.io/not-ready
    operator: Exists
    effect: NoExecute
    tolerationSeconds: 300
  - key: node.kubernetes.io/unreachable
    operator: Exists
    effect: NoExecute
    tolerationSeconds: 300
  schedulerName: volcano
  priority: 0
  restartPolicy: Never
  containers:
  - name: main
    image: busybox
    resources:
      limits:
        nvidia.com/gpu: '1'
      requests:
        nvidia.com/gpu: '1'
    ports:
    - hostPort: 8080
  volumes:
  - name: kube-api-access-mxx8k
    projected: {}
status:
  phase: Pending
  qosClass: BestEffort
---
apiVersion: batch/v1
kind: Job
metadata:
  name: admitted
  namespace: default
  uid: 01248063-bf94-4643-818c-3f0b636ec48b
  labels:
    kueue.x-k8s.io/queue-name: team
  creationTimestamp: '2026-12-25T17:31:35Z'
  annotations:
    gpuwarden.io/stamp: '{"v":1,"claim":"835ca65ca40e62bbb657","state":"admitted","queue":"team","podSets":[{"name":"main","count":2,"requests":{"nvidia.com/gpu":"4"},"flavors":["gpu"],"nodes":{"a100":2},"pin":["kubernetes.io/hostname"],"domain":{"example.com/block":"b1","example.com/rack":"r1"},"slicePath":["kubernetes.io/hostname"],"sliceSize":2}],"added":{"main":{"metadata":{"labels":{"gpuwarden.io/pod-set":"main"}},"spec":{"nodeSelector":{"pool":"gpu"},"tolerations":[{"key":"nvidia.com/gpu","operator":"Exists","effect":"NoSchedule"}]}}}}'
spec:
  parallelism: 2
  completions: 2
  completionMode: Indexed
  suspend: false
  template:
    metadata:
      labels:
        batch.kubernetes.io/controller-uid: 01248063-bf94-4643-818c-3f0b636ec48b
        batch.kubernetes.io/job-name: admitted
        controller-uid: 01248063-bf94-4643-818c-3f0b636ec48b
        gpuwarden.io/pod-set: main
        job-name: admitted
      annotations:
        kueue.x-k8s.io/podset-required-topology: example.com/rack
        kueue.x-k8s.io/podset-slice-required-topology: kubernetes.io/hostname
        kueue.x-k8s.io/podset-slice-size: '2'
    spec:
      nodeSelector:
        pool: gpu
      tolerations:
      - key: nvidia.com/gpu
        operator: Exists
        effect: NoSchedule
      schedulerName: default-scheduler
      restartPolicy: Never
      containers:
      - name: main
        image: busybox
        resources:
          limits:
            nvidia.com/gpu: '4'
status:
  active: 2
  startTime: '2026-12-25T17:31:35Z'
---
apiVersion: batch/v1
kind: Job
metadata:
  name: ascend
  namespace: default
  uid: 6dac37c2-3a5e-46b5-84bc-8fbc5731a9b4
  labels:
    kueue.x-k8s.io/queue-name: ascend
  creationTimestamp: '2026-12-25T17:31:37Z'
  annotations:
    gpuwarden.io/stamp: '{"v":1,"claim":"8d804843549f981f044e","state":"admitted","queue":"ascend","podSets":[{"name":"main","count":2,"requests":{"huawei.com/Ascend910":"8"},"flavors":["atlas"],"nodes":{"atlas-1":1,"atlas-2":1},"pin":["kubernetes.io/hostname"],"switchRole":"filler"}],"added":{"main":{"metadata":{"labels":{"gpuwarden.io/pod-set":"main"}},"spec":{"nodeSelector":{"pool":"atlas"}}}}}'
spec:
  parallelism: 2
  completions: 2
  completionMode: Indexed
  suspend: false
  template:
    metadata:
      labels:
        batch.kubernetes.io/controller-uid: 6dac37c2-3a5e-46b5-84bc-8fbc5731a9b4
        batch.kubernetes.io/job-name: ascend
        controller-uid: 6dac37c2-3a5e-46b5-84bc-8fbc5731a9b4
        gpuwarden.io/pod-set: main
        job-name: ascend
        tor-affinity: large-model-schema
    spec:
      nodeSelector:
        pool: atlas
      schedulerName: default-scheduler
      restartPolicy: Never
      containers:
      - name: main
        image: busybox
        resources:
          limits:
            huawei.com/Ascend910: '8'
status:
  active: 2
  startTime: '2026-12-25T17:31:37Z'
---
apiVersion: batch/v1
kind: Job
metadata:
  name: moved
  namespace: default
  uid: f722aaaf-ec5c-423f-ada6-9acb22e8430f
  labels:
    kueue.x-k8s.io/queue-name: repair
  creationTimestamp: '2026-12-25T17:31:38Z'
  annotations:
    gpuwarden.io/stamp: '{"v":1,"claim":"59164ecdd5df90ae0d16","state":"admitted","queue":"repair","podSets":[{"name":"main","count":1,"requests":{"nvidia.com/gpu":"2"},"flavors":["frail"],"nodes":{"frail-1":1},"pin":["kubernetes.io/hostname"],"domain":{"example.com/block":"b1","example.com/rack":"r3"}}],"added":{"main":{"metadata":{"labels":{"gpuwarden.io/pod-set":"main"}},"spec":{"nodeSelector":{"pool":"frail"}}}}}'
spec:
  parallelism: 1
  completions: 1
  completionMode: Indexed
  suspend: false
  template:
    metadata:
      labels:
        batch.kubernetes.io/controller-uid: f722aaaf-ec5c-423f-ada6-9acb22e8430f
        batch.kubernetes.io/job-name: moved
        controller-uid: f722aaaf-ec5c-423f-ada6-9acb22e8430f
        gpuwarden.io/pod-set: main
        job-name: moved
      annotations:
        kueue.x-k8s.io/podset-required-topology: example.com/rack
    spec:
      nodeSelector:
        pool: frail
      schedulerName: default-scheduler
      restartPolicy: Never
      containers:
      - name: main
        image: busybox
        resources:
          limits:
            nvidia.com/gpu: '2'
status:
  active: 1
  startTime: '2026-12-25T17:31:38Z'
---
apiVersion: batch/v1
kind: Job
metadata:
  name: numa
  namespace: default
  uid: 13f30c7d-dfb4-475d-96fa-95857e9d56eb
  labels:
    kueue.x-k8s.io/queue-name: aligned
  creationTimestamp: '2026-12-25T17:31:37Z'
  annotations:
    gpuwarden.io/stamp: '{"v":1,"claim":"e8e4041628c44156514a","state":"admitted","queue":"aligned","podSets":[{"name":"main","count":1,"requests":{"cpu":"2","memory":"1Gi","nvidia.com/gpu":"2"},"flavors":["numa"],"nodes":{"zoned":1},"pin":["kubernetes.io/hostname"],"numaPolicy":"single-numa-node","guaranteed":true}],"added":{".":{"metadata":{"annotations":{"scheduling.volcano.sh/group-min-member":"1"}}},"main":{"metadata":{"labels":{"gpuwarden.io/pod-set":"main"}},"spec":{"schedulerName":"volcano","nodeSelector":{"pool":"numa"}}}}}'
    scheduling.volcano.sh/group-min-member: '1'
spec:
  parallelism: 1
  completions: 1
  completionMode: Indexed
  suspend: false
  template:
    metadata:
      labels:
        batch.kubernetes.io/controller-uid: 13f30c7d-dfb4-475d-96fa-95857e9d56eb
        batch.kubernetes.io/job-name: numa
        controller-uid: 13f30c7d-dfb4-475d-96fa-95857e9d56eb
        gpuwarden.io/pod-set: main
        job-name: numa
      annotations:
        volcano.sh/numa-topology-policy: single-numa-node
    spec:
      nodeSelector:
        pool: numa
      schedulerName: volcano
      restartPolicy: Never
      containers:
      - name: main
        image: busybox
        resources:
          limits:
            cpu: '2'
            memory: 1Gi
            nvidia.com/gpu: '2'
status:
  active: 1
  startTime: '2026-12-25T17:31:37Z'
---
apiVersion: batch/v1
kind: Job
metadata:
  name: replanned
  namespace: default
  uid: f4914cb0-de93-4eb1-b664-05ad516e5ef5
  labels:
    kueue.x-k8s.io/queue-name: repair
  creationTimestamp: '2026-12-25T17:31:39Z'
  annotations:
    gpuwarden.io/stamp: '{"v":1,"claim":"33c61b5ee5bbff635d8e","state":"waiting","queue":"repair","replans":1,"notBefore":1798219905208331,"avoid":["frail-3"],"added":{"main":{"metadata":{"labels":{"gpuwarden.io/pod-set":"main"}},"spec":{"nodeSelector":{"pool":"frail"}}}}}'
spec:
  parallelism: 1
  completions: 1
  completionMode: Indexed
  suspend: true
  template:
    metadata:
      labels:
        batch.kubernetes.io/controller-uid: f4914cb0-de93-4eb1-b664-05ad516e5ef5
        batch.kubernetes.io/job-name: replanned
        controller-uid: f4914cb0-de93-4eb1-b664-05ad516e5ef5
        gpuwarden.io/pod-set: main
        job-name: replanned
      annotations:
        kueue.x-k8s.io/podset-required-topology: example.com/rack
    spec:
      nodeSelector:
        pool: frail
      schedulerName: default-scheduler
      schedulingGates:
      - name: example.com/wait
      restartPolicy: Never
      containers:
      - name: main
        image: busybox
        resources:
          limits:
            nvidia.com/gpu: '2'
status:
  startTime: '2026-12-25T17:31:39Z'
  conditions:
  - type: Suspended
    status: 'True'
    reason: JobSuspended
---
apiVersion: batch/v1
kind: Job
metadata:
  name: suspended
  namespace: default
  uid: 3138f956-8367-46d5-b90c-694043de4f28
  labels:
    kueue.x-k8s.io/queue-name: team
  creationTimestamp: '2026-12-25T17:31:36Z'
  annotations:
    gpuwarden.io/stamp: '{"v":1,"claim":"cbef30d02930976c1ab7","state":"suspended","queue":"team","added":{"main":{"metadata":{"labels":{"gpuwarden.io/pod-set":"main"}}}}}'
spec:
  parallelism: 1
  completions: 1
  completionMode: Indexed
  suspend: true
  template:
    metadata:
      labels:
        batch.kubernetes.io/controller-uid: 3138f956-8367-46d5-b90c-694043de4f28
        batch.kubernetes.io/job-name: suspended
        controller-uid: 3138f956-8367-46d5-b90c-694043de4f28
        gpuwarden.io/pod-set: main
        job-name: suspended
    spec:
      schedulerName: default-scheduler
      restartPolicy: Never
      containers:
      - name: main
        image: busybox
        resources:
          limits:
            nvidia.com/gpu: '1'
status:
  conditions:
  - type: Suspended
    status: 'True'
    reason: JobSuspended
---
apiVersion: batch/v1
kind: Job
metadata:
  name: volcano-queue
  namespace: default
  uid: 6de8d47d-0a0d-4060-ad15-d9f2b9de6805
  labels:
    batch.kubernetes.io/controller-uid: 6de8d47d-0a0d-4060-ad15-d9f2b9de6805
    batch.kubernetes.io/job-name: volcano-queue
    controller-uid: 6de8d47d-0a0d-4060-ad15-d9f2b9de6805
    gpuwarden.io/pod-set: main
    job-name: volcano-queue
  creationTimestamp: '2026-12-25T17:31:38Z'
  annotations:
    gpuwarden.io/stamp: '{"v":1,"claim":"bca490bdf144b5329832","state":"admitted","queue":"training","podSets":[{"name":"main","count":1,"requests":{"nvidia.com/gpu":"1"},"flavors":["big"],"nodes":{"big-1":1},"pin":["kubernetes.io/hostname"],"soft":true}],"added":{".":{"metadata":{"annotations":{"scheduling.volcano.sh/group-min-member":"1"}}},"main":{"metadata":{"labels":{"gpuwarden.io/pod-set":"main"},"annotations":{"scheduling.volcano.sh/queue-name":"training"}},"spec":{"schedulerName":"volcano","nodeSelector":{"pool":"big"},"tolerations":[{"key":"nvidia.com/gpu","operator":"Exists","effect":"NoSchedule"}]}}}}'
    scheduling.volcano.sh/group-min-member: '1'
    scheduling.volcano.sh/queue-name: training
spec:
  parallelism: 1
  completions: 1
  completionMode: Indexed
  suspend: false
  template:
    metadata:
      labels:
        batch.kubernetes.io/controller-uid: 6de8d47d-0a0d-4060-ad15-d9f2b9de6805
        batch.kubernetes.io/job-name: volcano-queue
        controller-uid: 6de8d47d-0a0d-4060-ad15-d9f2b9de6805
        gpuwarden.io/pod-set: main
        job-name: volcano-queue
      annotations:
        scheduling.volcano.sh/queue-name: training
    spec:
      nodeSelector:
        pool: big
      tolerations:
      - key: nvidia.com/gpu
        operator: Exists
        effect: NoSchedule
      schedulerName: volcano
      restartPolicy: Never
      containers:
      - name: main
        image: busybox
        resources:
          limits:
            nvidia.com/gpu: '1'
        ports:
        - hostPort: 8080
status:
  active: 1
  startTime: '2026-12-25T17:31:38Z'
---
apiVersion: batch/v1
kind: Job
metadata:
  name: waiting
  namespace: default
  uid: 789ca6a0-1f28-46f6-831e-5d94f5c44405
  labels:
    kueue.x-k8s.io/queue-name: patient
  creationTimestamp: '2026-12-25T17:31:36Z'
  annotations:
    gpuwarden.io/stamp: '{"v":1,"claim":"b79f3d7787f679a78942","state":"waiting","queue":"patient","priority":100,"since":1798219896176435,"added":{"main":{"metadata":{"labels":{"gpuwarden.io/pod-set":"main"}}}}}'
spec:
  parallelism: 1
  completions: 1
  completionMode: Indexed
  suspend: true
  template:
    metadata:
      labels:
        batch.kubernetes.io/controller-uid: 789ca6a0-1f28-46f6-831e-5d94f5c44405
        batch.kubernetes.io/job-name: waiting
        controller-uid: 789ca6a0-1f28-46f6-831e-5d94f5c44405
        gpuwarden.io/pod-set: main
        job-name: waiting
    spec:
      schedulerName: default-scheduler
      priorityClassName: high
      restartPolicy: Never
      containers:
      - name: main
        image: busybox
        resources:
          limits:
            nvidia.com/gpu: '6'
status:
  conditions:
  - type: Suspended
    status: 'True'
    reason: JobSuspended
---
apiVersion: batch.volcano.sh/v1alpha1
kind: Job
metadata:
  name: compressed
  namespace: default
  uid: e6d9407d-4323-4f69-ab32-1affb858c965
  creationTimestamp: '2026-12-25T17:31:37Z'
  annotations:
    gpuwarden.io/stamp: zlib:eJzN1T1vgzAQBuD/cjNJaggfyd61S8Yqg8EHsQo2BZO2ivjvPdNWqjJVFlJvA/vu/MDg9wZXOIoIqlbqDo6AhRQiUarORJmmoizz8gARjE46pG2pOu0cKlp6nXDyS26Q2mjT0FJv1QndCMfnGxjZ+V1qbHDzQJuVnYxbzhqQekdfR2VXrbTcVrbbNf1EDQLmCOpWXu3gB0GpGzhHYKzCpYHeNzGNoapeG1/xMpU4GHQ4brXdXezolrPPc3SnECwUMQtFwkKxZ6FI11WIMEXGQpGzUBQsFAcWCrHy5RnKWPn2DGWsfH3+kUFtUinKPWr7iTR67NBJJZ30z60ssV3m0ulvclBo/BDKxM2I7lcUznTe2GO1mMlywhYrZwf/3lvbUqmXUpWzLQ7SaWu+MvUFP2jz7jsjsL2v8gPg8V37vxEB1jUNpZUne6ouqKYWYT4vR39nYRhf8ODHgfyYBz8J5Cc8+PtA/p4HPw3kpzz4WSA/48HPA/k5D34RyC948A+B/AMPvgiNXcEld4ODl0nyitDoFf+cvfP8CYrqsfM=
spec:
  queue: training
  tasks:
  - name: stage-0
    replicas: 1
    template:
      metadata:
        labels:
          gpuwarden.io/pod-set: stage-0
      spec:
        nodeSelector:
          pool: big
        tolerations:
        - effect: NoSchedule
          key: nvidia.com/gpu
          operator: Exists
        containers:
        - name: main
          image: busybox
          resources:
            limits:
              nvidia.com/gpu: '1'
  - name: stage-1
    replicas: 1
    template:
      metadata:
        labels:
          gpuwarden.io/pod-set: stage-1
      spec:
        nodeSelector:
          pool: big
        tolerations:
        - effect: NoSchedule
          key: nvidia.com/gpu
          operator: Exists
        containers:
        - name: main
          image: busybox
          resources:
            limits:
              nvidia.com/gpu: '1'
  - name: stage-2
    replicas: 1
    template:
      metadata:
        labels:
          gpuwarden.io/pod-set: stage-2
      spec:
        nodeSelector:
          pool: big
        tolerations:
        - effect: NoSchedule
          key: nvidia.com/gpu
          operator: Exists
        containers:
        - name: main
          image: busybox
          resources:
            limits:
              nvidia.com/gpu: '1'
  - name: stage-3
    replicas: 1
    template:
      metadata:
        labels:
          gpuwarden.io/pod-set: stage-3
      spec:
        nodeSelector:
          pool: big
        tolerations:
        - effect: NoSchedule
          key: nvidia.com/gpu
          operator: Exists
        containers:
        - name: main
          image: busybox
          resources:
            limits:
              nvidia.com/gpu: '1'
  - name: stage-4
    replicas: 1
    template:
      metadata:
        labels:
          gpuwarden.io/pod-set: stage-4
      spec:
        nodeSelector:
          pool: big
        tolerations:
        - effect: NoSchedule
          key: nvidia.com/gpu
          operator: Exists
        containers:
        - name: main
          image: busybox
          resources:
            limits:
              nvidia.com/gpu: '1'
  - name: stage-5
    replicas: 1
    template:
      metadata:
        labels:
          gpuwarden.io/pod-set: stage-5
      spec:
        nodeSelector:
          pool: big
        tolerations:
        - effect: NoSchedule
          key: nvidia.com/gpu
          operator: Exists
        containers:
        - name: main
          image: busybox
          resources:
            limits:
              nvidia.com/gpu: '1'
  - name: stage-6
    replicas: 1
    template:
      metadata:
        labels:
          gpuwarden.io/pod-set: stage-6
      spec:
        nodeSelector:
          pool: big
        tolerations:
        - effect: NoSchedule
          key: nvidia.com/gpu
          operator: Exists
        containers:
        - name: main
          image: busybox
          resources:
            limits:
              nvidia.com/gpu: '1'
  - name: stage-7
    replicas: 1
    template:
      metadata:
        labels:
          gpuwarden.io/pod-set: stage-7
      spec:
        nodeSelector:
          pool: big
        tolerations:
        - effect: NoSchedule
          key: nvidia.com/gpu
          operator: Exists
        containers:
        - name: main
          image: busybox
          resources:
            limits:
              nvidia.com/gpu: '1'
  - name: stage-8
    replicas: 1
    template:
      metadata:
        labels:
          gpuwarden.io/pod-set: stage-8
      spec:
        nodeSelector:
          pool: big
        tolerations:
        - effect: NoSchedule
          key: nvidia.com/gpu
          operator: Exists
        containers:
        - name: main
          image: busybox
          resources:
            limits:
              nvidia.com/gpu: '1'
  - name: stage-9
    replicas: 1
    template:
      metadata:
        labels:
          gpuwarden.io/pod-set: stage-9
      spec:
        nodeSelector:
          pool: big
        tolerations:
        - effect: NoSchedule
          key: nvidia.com/gpu
          operator: Exists
        containers:
        - name: main
          image: busybox
          resources:
            limits:
              nvidia.com/gpu: '1'
  - name: stage-10
    replicas: 1
    template:
      metadata:
        labels:
          gpuwarden.io/pod-set: stage-10
      spec:
        nodeSelector:
          pool: big
        tolerations:
        - effect: NoSchedule
          key: nvidia.com/gpu
          operator: Exists
        containers:
        - name: main
          image: busybox
          resources:
            limits:
              nvidia.com/gpu: '1'
  - name: stage-11
    replicas: 1
    template:
      metadata:
        labels:
          gpuwarden.io/pod-set: stage-11
      spec:
        nodeSelector:
          pool: big
        tolerations:
        - effect: NoSchedule
          key: nvidia.com/gpu
          operator: Exists
        containers:
        - name: main
          image: busybox
          resources:
            limits:
              nvidia.com/gpu: '1'
  - name: stage-12
    replicas: 1
    template:
      metadata:
        labels:
          gpuwarden.io/pod-set: stage-12
      spec:
        nodeSelector:
          pool: big
        tolerations:
        - effect: NoSchedule
          key: nvidia.com/gpu
          operator: Exists
        containers:
        - name: main
          image: busybox
          resources:
            limits:
              nvidia.com/gpu: '1'
---
apiVersion: batch.volcano.sh/v1alpha1
kind: Job
metadata:
  name: tier
  namespace: default
  uid: 0234334f-3512-450a-9ff4-a504f4df3d0b
  creationTimestamp: '2026-12-25T17:31:37Z'
  annotations:
    gpuwarden.io/stamp: '{"v":1,"claim":"bb7fbb875087a75ca40d","state":"admitted","queue":"training","podSets":[{"name":"master","count":1,"requests":{"nvidia.com/gpu":"1"},"flavors":["big"],"nodes":{"big-2":1},"pin":["kubernetes.io/hostname"],"domain":{"example.com/block":"b1","example.com/rack":"r6"}},{"name":"worker","count":1,"requests":{"nvidia.com/gpu":"2"},"flavors":["big"],"nodes":{"big-2":1},"pin":["kubernetes.io/hostname"],"domain":{"example.com/block":"b1","example.com/rack":"r6"}}],"added":{"master":{"metadata":{"labels":{"gpuwarden.io/pod-set":"master"}},"spec":{"nodeSelector":{"pool":"big"},"tolerations":[{"key":"nvidia.com/gpu","operator":"Exists","effect":"NoSchedule"}]}},"worker":{"metadata":{"labels":{"gpuwarden.io/pod-set":"worker"}},"spec":{"nodeSelector":{"pool":"big"},"tolerations":[{"key":"nvidia.com/gpu","operator":"Exists","effect":"NoSchedule"}]}}}}'
spec:
  queue: training
  networkTopology:
    highestTierAllowed: 1
    mode: hard
  tasks:
  - name: master
    replicas: 1
    template:
      metadata:
        labels:
          gpuwarden.io/pod-set: master
      spec:
        nodeSelector:
          pool: big
        tolerations:
        - effect: NoSchedule
          key: nvidia.com/gpu
          operator: Exists
        containers:
        - name: main
          image: busybox
          resources:
            limits:
              nvidia.com/gpu: '1'
  - name: worker
    replicas: 1
    template:
      metadata:
        labels:
          gpuwarden.io/pod-set: worker
      spec:
        nodeSelector:
          pool: big
        tolerations:
        - effect: NoSchedule
          key: nvidia.com/gpu
          operator: Exists
        containers:
        - name: main
          image: busybox
          resources:
            limits:
              nvidia.com/gpu: '2'
---
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
metadata:
  name: gpuwarden
  uid: bfc35152-7268-478d-be75-1e081b130046
  labels:
    app.kubernetes.io/name: gpuwarden
  creationTimestamp: '2026-12-25T17:31:32Z'
webhooks:
- name: mutate.gpuwarden.io
  namespaceSelector:
    matchExpressions:
    - key: kubernetes.io/metadata.name
      operator: NotIn
      values:
      - gpu-operator
      - gpuwarden
      - kube-system
  matchConditions:
  - name: governed
    expression: "request.operation == 'CREATE' && object.?metadata.?labels[?'gpuwarden.io/pod-set'].hasValue() ? true :\nrequest.?subResource.orValue('') == 'ephemeralcontainers' ? object.spec.?ephemeralContainers.orValue([]).exists(c, c.?env.orValue([]).exists(e, e.name == 'NVIDIA_VISIBLE_DEVICES' && (has(e.valueFrom) || !(e.?value.orValue('') in ['', 'void', 'none'])))) :\nrequest.operation == 'CREATE' || request.?subResource.orValue('') == 'resize' || object.?metadata.?labels[?'kueue.x-k8s.io/queue-name'].orValue('') + '/' + object.?metadata.?annotations[?'scheduling.volcano.sh/queue-name'].orValue('') + '/' + object.?metadata.?annotations[?'volcano.sh/queue-name'].orValue('') != oldObject.?metadata.?labels[?'kueue.x-k8s.io/queue-name'].orValue('') + '/' + oldObject.?metadata.?annotations[?'scheduling.volcano.sh/queue-name'].orValue('') + '/' + oldObject.?metadata.?annotations[?'volcano.sh/queue-name'].orValue('') ?\n(([dyn(object)] + (object.apiVersion + '/' + object.kind in ['v1/Pod'] ? dyn([object]) :\nobject.apiVersion + '/' + object.kind in ['batch/v1/Job'] ? dyn([object.spec.template]) :\nobject.apiVersion + '/' + object.kind in ['batch.volcano.sh/v1alpha1/Job'] ? dyn(object.?spec.?tasks.orValue([]).map(t, t.?template.orValue({}))) :\nobject.apiVersion + '/' + object.kind in ['kubeflow.org/v1/TFJob'] ? dyn(object.?spec.?tfReplicaSpecs.orValue({}).map(r, object.?spec.?tfReplicaSpecs.orValue({})[r].?template.orValue({}))) :\nobject.apiVersion + '/' + object.kind in ['kubeflow.org/v1/PyTorchJob'] ? dyn(object.?spec.?pytorchReplicaSpecs.orValue({}).map(r, object.?spec.?pytorchReplicaSpecs.orValue({})[r].?template.orValue({}))) :\ndyn(object.?spec.?mpiReplicaSpecs.orValue({}).map(r, object.?spec.?mpiReplicaSpecs.orValue({})[r].?template.orValue({}))))).exists(t,\n  [t.?metadata.?labels.orValue({}), t.?metadata.?annotations.orValue({})].exists(m,\n    m.exists(k, k in ['gpuwarden.io/stamp', 'gpuwarden.io/pod-set', 'kueue.x-k8s.io/queue-name'] || ['kueue.x-k8s.io/podset-', 'volcano.sh/network-topology-mode', 'volcano.sh/network-topology-highest-tier'].exists(p, k.startsWith(p)) ||\n      k in ['scheduling.volcano.sh/queue-name', 'volcano.sh/queue-name'] && !(m[k] in ['', 'default']) ||\n      k == 'volcano.sh/numa-topology-policy' && !(m[k] in ['', 'none']))) ||\n  size(t.?spec.?resourceClaims.orValue([])) > 0 ||\n  [t.?spec.?overhead.orValue({})].exists(m, m.exists(r, r.matches('^(nvidia[.]com/gpu|nvidia[.]com/gpu[.]shared|nvidia[.]com/mig-.*|amd[.]com/gpu|amd[.]com/.*_nps.*|habana[.]ai/gaudi|huawei[.]com/Ascend.*|huawei[.]com/npu|huawei[.]com/npu-core)$') && string(m[r]) != '0')) ||\n  [t.?spec.?containers.orValue([]), t.?spec.?initContainers.orValue([])].exists(cs, cs != null && (\n    cs.exists(c, [c.?resources.?limits.orValue({}), c.?resources.?requests.orValue({})].exists(m,\n      m.exists(r, r.matches('^(nvidia[.]com/gpu|nvidia[.]com/gpu[.]shared|nvidia[.]com/mig-.*|amd[.]com/gpu|amd[.]com/.*_nps.*|habana[.]ai/gaudi|huawei[.]com/Ascend.*|huawei[.]com/npu|huawei[.]com/npu-core)$') && string(m[r]) != '0'))) ||\n    cs.exists(c, c.?env.orValue([]).exists(e, e.name == 'NVIDIA_VISIBLE_DEVICES' && (has(e.valueFrom) || !(e.?value.orValue('') in ['', 'void', 'none']))))))) ||\n(object.apiVersion + '/' + object.kind in ['v1/Pod', 'batch/v1/Job'] ? (false) :\nobject.apiVersion + '/' + object.kind in ['batch.volcano.sh/v1alpha1/Job'] ? (object.?spec.?networkTopology.hasValue() || object.?spec.?tasks.orValue([]).exists(t, !(t.?topologyPolicy.orValue('') in ['', 'none']) || t.?partitionPolicy.?networkTopology.hasValue()) || !(object.?spec.?queue.orValue('') in ['', 'default'])) :\n(false || !(object.?spec.?runPolicy.?schedulingPolicy.?queue.orValue('') in ['', 'default'])))) || request.operation != 'CREATE' && oldObject.?metadata.?annotations[?'gpuwarden.io/stamp'].orValue('') != '' :\nobject.?metadata.?annotations[?'gpuwarden.io/stamp'].orValue('') != oldObject.?metadata.?annotations[?'gpuwarden.io/stamp'].orValue('') || oldObject.?metadata.?annotations[?'gpuwarden.io/stamp'].orValue('') != '' &&\n((object.apiVersion + '/' + object.kind in ['v1/Pod'] ? (object.spec.?schedulingGates.orValue([]).exists(g, g.name == 'gpuwarden.io/admission') != oldObject.spec.?schedulingGates.orValue([]).exists(g, g.name == 'gpuwarden.io/admission')) :\nobject.apiVersion + '/' + object.kind in ['batch/v1/Job'] ? (object.spec.?parallelism.orValue(1) > oldObject.spec.?parallelism.orValue(1) || object.spec.?completions.orValue(0) > oldObject.spec.?completions.orValue(0) || oldObject.?spec.?suspend.orValue(false) && !object.?spec.?suspend.orValue(false)) :\nobject.apiVersion + '/' + object.kind in ['batch.volcano.sh/v1alpha1/Job'] ? (object.?spec.?tasks.orValue([]).exists(t, !oldObject.?spec.?tasks.orValue([]).exists(o, o.?name.orValue('') == t.?name.orValue('') && o.?replicas.orValue(0) >= t.?replicas.orValue(0)))) :\nobject.apiVersion + '/' + object.kind in ['kubeflow.org/v1/TFJob'] ? (object.?spec.?tfReplicaSpecs.orValue({}).exists(r, !(r in oldObject.?spec.?tfReplicaSpecs.orValue({})) || object.?spec.?tfReplicaSpecs.orValue({})[r].?replicas.orValue(1) > oldObject.?spec.?tfReplicaSpecs.orValue({})[r].?replicas.orValue(1)) || oldObject.?spec.?runPolicy.?suspend.orValue(false) && !object.?spec.?runPolicy.?suspend.orValue(false)) :\nobject.apiVersion + '/' + object.kind in ['kubeflow.org/v1/PyTorchJob'] ? (object.?spec.?pytorchReplicaSpecs.orValue({}).exists(r, !(r in oldObject.?spec.?pytorchReplicaSpecs.orValue({})) || object.?spec.?pytorchReplicaSpecs.orValue({})[r].?replicas.orValue(1) > oldObject.?spec.?pytorchReplicaSpecs.orValue({})[r].?replicas.orValue(1)) || oldObject.?spec.?runPolicy.?suspend.orValue(false) && !object.?spec.?runPolicy.?suspend.orValue(false)) :\n(object.?spec.?mpiReplicaSpecs.orValue({}).exists(r, !(r in oldObject.?spec.?mpiReplicaSpecs.orValue({})) || object.?spec.?mpiReplicaSpecs.orValue({})[r].?replicas.orValue(1) > oldObject.?spec.?mpiReplicaSpecs.orValue({})[r].?replicas.orValue(1)) || oldObject.?spec.?runPolicy.?suspend.orValue(false) && !object.?spec.?runPolicy.?suspend.orValue(false))) ||\n[[(object.apiVersion + '/' + object.kind in ['v1/Pod'] ? dyn([oldObject]) :\nobject.apiVersion + '/' + object.kind in ['batch/v1/Job'] ? dyn([oldObject.spec.template]) :\nobject.apiVersion + '/' + object.kind in ['batch.volcano.sh/v1alpha1/Job'] ? dyn(oldObject.?spec.?tasks.orValue([]).map(t, t.?template.orValue({}))) :\nobject.apiVersion + '/' + object.kind in ['kubeflow.org/v1/TFJob'] ? dyn(oldObject.?spec.?tfReplicaSpecs.orValue({}).map(r, oldObject.?spec.?tfReplicaSpecs.orValue({})[r].?template.orValue({}))) :\nobject.apiVersion + '/' + object.kind in ['kubeflow.org/v1/PyTorchJob'] ? dyn(oldObject.?spec.?pytorchReplicaSpecs.orValue({}).map(r, oldObject.?spec.?pytorchReplicaSpecs.orValue({})[r].?template.orValue({}))) :\ndyn(oldObject.?spec.?mpiReplicaSpecs.orValue({}).map(r, oldObject.?spec.?mpiReplicaSpecs.orValue({})[r].?template.orValue({})))),\n(object.apiVersion + '/' + object.kind in ['v1/Pod'] ? dyn([object]) :\nobject.apiVersion + '/' + object.kind in ['batch/v1/Job'] ? dyn([object.spec.template]) :\nobject.apiVersion + '/' + object.kind in ['batch.volcano.sh/v1alpha1/Job'] ? dyn(object.?spec.?tasks.orValue([]).map(t, t.?template.orValue({}))) :\nobject.apiVersion + '/' + object.kind in ['kubeflow.org/v1/TFJob'] ? dyn(object.?spec.?tfReplicaSpecs.orValue({}).map(r, object.?spec.?tfReplicaSpecs.orValue({})[r].?template.orValue({}))) :\nobject.apiVersion + '/' + object.kind in ['kubeflow.org/v1/PyTorchJob'] ? dyn(object.?spec.?pytorchReplicaSpecs.orValue({}).map(r, object.?spec.?pytorchReplicaSpecs.orValue({})[r].?template.orValue({}))) :\ndyn(object.?spec.?mpiReplicaSpecs.orValue({}).map(r, object.?spec.?mpiReplicaSpecs.orValue({})[r].?template.orValue({}))))].map(ts, ts.map(t, [dyn(t.?metadata.?labels[?'gpuwarden.io/pod-set'].orValue('')), dyn(t.?metadata.?annotations[?'volcano.sh/numa-topology-policy'].orValue('')), dyn(t.?metadata.?annotations[?'scheduling.volcano.sh/queue-name'].orValue('')), dyn(t.?metadata.?annotations[?'gpuwarden.io/cuda-version'].orValue('')), dyn(t.?metadata.?annotations[?'gpuwarden.io/cuda-ptx'].orValue('')), dyn(t.?metadata.?annotations[?'gpuwarden.io/min-gpu-memory'].orValue('')), dyn(t.?spec.?nodeSelector.orValue({})), dyn(t.?spec.?tolerations.orValue([])), dyn(t.?spec.?affinity.orValue({})), dyn(t.?spec.?schedulerName.orValue('')), dyn(t.?spec.?runtimeClassName.orValue(''))]))].exists(both, both[0].exists(before, !(before in both[1]))) || object.?metadata.?annotations[?'scheduling.volcano.sh/group-min-member'].orValue('') != oldObject.?metadata.?annotations[?'scheduling.volcano.sh/group-min-member'].orValue(''))"
  failurePolicy: Fail
  clientConfig:
    caBundle: LS0tLS1CRUdJTiBDRVJUSUZJQ0FURS0tLS0tCk1JSUJpRENDQVMyZ0F3SUJBZ0lVZDVOWUxIeWR0aVBTU1lQRzNpTC9JaHJGR0dFd0NnWUlLb1pJemowRUF3SXcKSURFZU1Cd0dBMVVFQXd3VlozQjFkMkZ5WkdWdUlFTkJJREV5WVRKa01qUXpNQjRYRFRJMk1USXlOVEUzTWpZeQpPVm9YRFRJM01USXlOVEUzTXpFeU9Wb3dJREVlTUJ3R0ExVUVBd3dWWjNCMWQyRnlaR1Z1SUVOQklERXlZVEprCk1qUXpNRmt3RXdZSEtvWkl6ajBDQVFZSUtvWkl6ajBEQVFjRFFnQUVyckp3c0FodFBJZk1jMWI2ZGZPblhsb0EKcXNnK044ejBkZlZibFJKLzFkQW05eGRpNk80QVI5clB1SXBHMGNpVElNdFM1MUZOMEVOYjNnenUrK0RXZXFORgpNRU13SFFZRFZSME9CQllFRkcwUUljcG5BMStOWkI3UzBld3FBemFWU2t6Mk1CSUdBMVVkRXdFQi93UUlNQVlCCkFmOENBUUF3RGdZRFZSMFBBUUgvQkFRREFnR0dNQW9HQ0NxR1NNNDlCQU1DQTBrQU1FWUNJUUMzVEtsM2pDbFcKcDZDNVNYb0M3V0FMclRRc3FmRmw5T0QvN0p3RUl5Mm00d0loQUtlYmhHVmtoeWVNU2xmZmVkNHhBbk9sVVVoNgpEMXBMbU84SUU4UVlLdmJxCi0tLS0tRU5EIENFUlRJRklDQVRFLS0tLS0K
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata:
  name: gpuwarden
  uid: 95ae6e82-4d32-48e1-b1d3-da39103bf73f
  labels:
    app.kubernetes.io/name: gpuwarden
  creationTimestamp: '2026-12-25T17:31:33Z'
webhooks:
- name: validate.gpuwarden.io
  namespaceSelector:
    matchExpressions:
    - key: kubernetes.io/metadata.name
      operator: NotIn
      values:
      - gpu-operator
      - gpuwarden
      - kube-system
  matchConditions:
  - name: governed
    expression: "request.operation == 'CREATE' && object.?metadata.?labels[?'gpuwarden.io/pod-set'].hasValue() ? true :\nrequest.?subResource.orValue('') == 'ephemeralcontainers' ? object.spec.?ephemeralContainers.orValue([]).exists(c, c.?env.orValue([]).exists(e, e.name == 'NVIDIA_VISIBLE_DEVICES' && (has(e.valueFrom) || !(e.?value.orValue('') in ['', 'void', 'none'])))) :\nrequest.operation == 'CREATE' || request.?subResource.orValue('') == 'resize' || object.?metadata.?labels[?'kueue.x-k8s.io/queue-name'].orValue('') + '/' + object.?metadata.?annotations[?'scheduling.volcano.sh/queue-name'].orValue('') + '/' + object.?metadata.?annotations[?'volcano.sh/queue-name'].orValue('') != oldObject.?metadata.?labels[?'kueue.x-k8s.io/queue-name'].orValue('') + '/' + oldObject.?metadata.?annotations[?'scheduling.volcano.sh/queue-name'].orValue('') + '/' + oldObject.?metadata.?annotations[?'volcano.sh/queue-name'].orValue('') ?\n(([dyn(object)] + (object.apiVersion + '/' + object.kind in ['v1/Pod'] ? dyn([object]) :\nobject.apiVersion + '/' + object.kind in ['batch/v1/Job'] ? dyn([object.spec.template]) :\nobject.apiVersion + '/' + object.kind in ['batch.volcano.sh/v1alpha1/Job'] ? dyn(object.?spec.?tasks.orValue([]).map(t, t.?template.orValue({}))) :\nobject.apiVersion + '/' + object.kind in ['kubeflow.org/v1/TFJob'] ? dyn(object.?spec.?tfReplicaSpecs.orValue({}).map(r, object.?spec.?tfReplicaSpecs.orValue({})[r].?template.orValue({}))) :\nobject.apiVersion + '/' + object.kind in ['kubeflow.org/v1/PyTorchJob'] ? dyn(object.?spec.?pytorchReplicaSpecs.orValue({}).map(r, object.?spec.?pytorchReplicaSpecs.orValue({})[r].?template.orValue({}))) :\ndyn(object.?spec.?mpiReplicaSpecs.orValue({}).map(r, object.?spec.?mpiReplicaSpecs.orValue({})[r].?template.orValue({}))))).exists(t,\n  [t.?metadata.?labels.orValue({}), t.?metadata.?annotations.orValue({})].exists(m,\n    m.exists(k, k in ['gpuwarden.io/stamp', 'gpuwarden.io/pod-set', 'kueue.x-k8s.io/queue-name'] || ['kueue.x-k8s.io/podset-', 'volcano.sh/network-topology-mode', 'volcano.sh/network-topology-highest-tier'].exists(p, k.startsWith(p)) ||\n      k in ['scheduling.volcano.sh/queue-name', 'volcano.sh/queue-name'] && !(m[k] in ['', 'default']) ||\n      k == 'volcano.sh/numa-topology-policy' && !(m[k] in ['', 'none']))) ||\n  size(t.?spec.?resourceClaims.orValue([])) > 0 ||\n  [t.?spec.?overhead.orValue({})].exists(m, m.exists(r, r.matches('^(nvidia[.]com/gpu|nvidia[.]com/gpu[.]shared|nvidia[.]com/mig-.*|amd[.]com/gpu|amd[.]com/.*_nps.*|habana[.]ai/gaudi|huawei[.]com/Ascend.*|huawei[.]com/npu|huawei[.]com/npu-core)$') && string(m[r]) != '0')) ||\n  [t.?spec.?containers.orValue([]), t.?spec.?initContainers.orValue([])].exists(cs, cs != null && (\n    cs.exists(c, [c.?resources.?limits.orValue({}), c.?resources.?requests.orValue({})].exists(m,\n      m.exists(r, r.matches('^(nvidia[.]com/gpu|nvidia[.]com/gpu[.]shared|nvidia[.]com/mig-.*|amd[.]com/gpu|amd[.]com/.*_nps.*|habana[.]ai/gaudi|huawei[.]com/Ascend.*|huawei[.]com/npu|huawei[.]com/npu-core)$') && string(m[r]) != '0'))) ||\n    cs.exists(c, c.?env.orValue([]).exists(e, e.name == 'NVIDIA_VISIBLE_DEVICES' && (has(e.valueFrom) || !(e.?value.orValue('') in ['', 'void', 'none']))))))) ||\n(object.apiVersion + '/' + object.kind in ['v1/Pod', 'batch/v1/Job'] ? (false) :\nobject.apiVersion + '/' + object.kind in ['batch.volcano.sh/v1alpha1/Job'] ? (object.?spec.?networkTopology.hasValue() || object.?spec.?tasks.orValue([]).exists(t, !(t.?topologyPolicy.orValue('') in ['', 'none']) || t.?partitionPolicy.?networkTopology.hasValue()) || !(object.?spec.?queue.orValue('') in ['', 'default'])) :\n(false || !(object.?spec.?runPolicy.?schedulingPolicy.?queue.orValue('') in ['', 'default'])))) || request.operation != 'CREATE' && oldObject.?metadata.?annotations[?'gpuwarden.io/stamp'].orValue('') != '' :\nobject.?metadata.?annotations[?'gpuwarden.io/stamp'].orValue('') != oldObject.?metadata.?annotations[?'gpuwarden.io/stamp'].orValue('') || oldObject.?metadata.?annotations[?'gpuwarden.io/stamp'].orValue('') != '' &&\n((object.apiVersion + '/' + object.kind in ['v1/Pod'] ? (object.spec.?schedulingGates.orValue([]).exists(g, g.name == 'gpuwarden.io/admission') != oldObject.spec.?schedulingGates.orValue([]).exists(g, g.name == 'gpuwarden.io/admission')) :\nobject.apiVersion + '/' + object.kind in ['batch/v1/Job'] ? (object.spec.?parallelism.orValue(1) > oldObject.spec.?parallelism.orValue(1) || object.spec.?completions.orValue(0) > oldObject.spec.?completions.orValue(0) || oldObject.?spec.?suspend.orValue(false) && !object.?spec.?suspend.orValue(false)) :\nobject.apiVersion + '/' + object.kind in ['batch.volcano.sh/v1alpha1/Job'] ? (object.?spec.?tasks.orValue([]).exists(t, !oldObject.?spec.?tasks.orValue([]).exists(o, o.?name.orValue('') == t.?name.orValue('') && o.?replicas.orValue(0) >= t.?replicas.orValue(0)))) :\nobject.apiVersion + '/' + object.kind in ['kubeflow.org/v1/TFJob'] ? (object.?spec.?tfReplicaSpecs.orValue({}).exists(r, !(r in oldObject.?spec.?tfReplicaSpecs.orValue({})) || object.?spec.?tfReplicaSpecs.orValue({})[r].?replicas.orValue(1) > oldObject.?spec.?tfReplicaSpecs.orValue({})[r].?replicas.orValue(1)) || oldObject.?spec.?runPolicy.?suspend.orValue(false) && !object.?spec.?runPolicy.?suspend.orValue(false)) :\nobject.apiVersion + '/' + object.kind in ['kubeflow.org/v1/PyTorchJob'] ? (object.?spec.?pytorchReplicaSpecs.orValue({}).exists(r, !(r in oldObject.?spec.?pytorchReplicaSpecs.orValue({})) || object.?spec.?pytorchReplicaSpecs.orValue({})[r].?replicas.orValue(1) > oldObject.?spec.?pytorchReplicaSpecs.orValue({})[r].?replicas.orValue(1)) || oldObject.?spec.?runPolicy.?suspend.orValue(false) && !object.?spec.?runPolicy.?suspend.orValue(false)) :\n(object.?spec.?mpiReplicaSpecs.orValue({}).exists(r, !(r in oldObject.?spec.?mpiReplicaSpecs.orValue({})) || object.?spec.?mpiReplicaSpecs.orValue({})[r].?replicas.orValue(1) > oldObject.?spec.?mpiReplicaSpecs.orValue({})[r].?replicas.orValue(1)) || oldObject.?spec.?runPolicy.?suspend.orValue(false) && !object.?spec.?runPolicy.?suspend.orValue(false))) ||\n[[(object.apiVersion + '/' + object.kind in ['v1/Pod'] ? dyn([oldObject]) :\nobject.apiVersion + '/' + object.kind in ['batch/v1/Job'] ? dyn([oldObject.spec.template]) :\nobject.apiVersion + '/' + object.kind in ['batch.volcano.sh/v1alpha1/Job'] ? dyn(oldObject.?spec.?tasks.orValue([]).map(t, t.?template.orValue({}))) :\nobject.apiVersion + '/' + object.kind in ['kubeflow.org/v1/TFJob'] ? dyn(oldObject.?spec.?tfReplicaSpecs.orValue({}).map(r, oldObject.?spec.?tfReplicaSpecs.orValue({})[r].?template.orValue({}))) :\nobject.apiVersion + '/' + object.kind in ['kubeflow.org/v1/PyTorchJob'] ? dyn(oldObject.?spec.?pytorchReplicaSpecs.orValue({}).map(r, oldObject.?spec.?pytorchReplicaSpecs.orValue({})[r].?template.orValue({}))) :\ndyn(oldObject.?spec.?mpiReplicaSpecs.orValue({}).map(r, oldObject.?spec.?mpiReplicaSpecs.orValue({})[r].?template.orValue({})))),\n(object.apiVersion + '/' + object.kind in ['v1/Pod'] ? dyn([object]) :\nobject.apiVersion + '/' + object.kind in ['batch/v1/Job'] ? dyn([object.spec.template]) :\nobject.apiVersion + '/' + object.kind in ['batch.volcano.sh/v1alpha1/Job'] ? dyn(object.?spec.?tasks.orValue([]).map(t, t.?template.orValue({}))) :\nobject.apiVersion + '/' + object.kind in ['kubeflow.org/v1/TFJob'] ? dyn(object.?spec.?tfReplicaSpecs.orValue({}).map(r, object.?spec.?tfReplicaSpecs.orValue({})[r].?template.orValue({}))) :\nobject.apiVersion + '/' + object.kind in ['kubeflow.org/v1/PyTorchJob'] ? dyn(object.?spec.?pytorchReplicaSpecs.orValue({}).map(r, object.?spec.?pytorchReplicaSpecs.orValue({})[r].?template.orValue({}))) :\ndyn(object.?spec.?mpiReplicaSpecs.orValue({}).map(r, object.?spec.?mpiReplicaSpecs.orValue({})[r].?template.orValue({}))))].map(ts, ts.map(t, [dyn(t.?metadata.?labels[?'gpuwarden.io/pod-set'].orValue('')), dyn(t.?metadata.?annotations[?'volcano.sh/numa-topology-policy'].orValue('')), dyn(t.?metadata.?annotations[?'scheduling.volcano.sh/queue-name'].orValue('')), dyn(t.?metadata.?annotations[?'gpuwarden.io/cuda-version'].orValue('')), dyn(t.?metadata.?annotations[?'gpuwarden.io/cuda-ptx'].orValue('')), dyn(t.?metadata.?annotations[?'gpuwarden.io/min-gpu-memory'].orValue('')), dyn(t.?spec.?nodeSelector.orValue({})), dyn(t.?spec.?tolerations.orValue([])), dyn(t.?spec.?affinity.orValue({})), dyn(t.?spec.?schedulerName.orValue('')), dyn(t.?spec.?runtimeClassName.orValue(''))]))].exists(both, both[0].exists(before, !(before in both[1]))) || object.?metadata.?annotations[?'scheduling.volcano.sh/group-min-member'].orValue('') != oldObject.?metadata.?annotations[?'scheduling.volcano.sh/group-min-member'].orValue(''))"
  failurePolicy: Fail
  clientConfig:
    caBundle: LS0tLS1CRUdJTiBDRVJUSUZJQ0FURS0tLS0tCk1JSUJpRENDQVMyZ0F3SUJBZ0lVZDVOWUxIeWR0aVBTU1lQRzNpTC9JaHJGR0dFd0NnWUlLb1pJemowRUF3SXcKSURFZU1Cd0dBMVVFQXd3VlozQjFkMkZ5WkdWdUlFTkJJREV5WVRKa01qUXpNQjRYRFRJMk1USXlOVEUzTWpZeQpPVm9YRFRJM01USXlOVEUzTXpFeU9Wb3dJREVlTUJ3R0ExVUVBd3dWWjNCMWQyRnlaR1Z1SUVOQklERXlZVEprCk1qUXpNRmt3RXdZSEtvWkl6ajBDQVFZSUtvWkl6ajBEQVFjRFFnQUVyckp3c0FodFBJZk1jMWI2ZGZPblhsb0EKcXNnK044ejBkZlZibFJKLzFkQW05eGRpNk80QVI5clB1SXBHMGNpVElNdFM1MUZOMEVOYjNnenUrK0RXZXFORgpNRU13SFFZRFZSME9CQllFRkcwUUljcG5BMStOWkI3UzBld3FBemFWU2t6Mk1CSUdBMVVkRXdFQi93UUlNQVlCCkFmOENBUUF3RGdZRFZSMFBBUUgvQkFRREFnR0dNQW9HQ0NxR1NNNDlCQU1DQTBrQU1FWUNJUUMzVEtsM2pDbFcKcDZDNVNYb0M3V0FMclRRc3FmRmw5T0QvN0p3RUl5Mm00d0loQUtlYmhHVmtoeWVNU2xmZmVkNHhBbk9sVVVoNgpEMXBMbU84SUU4UVlLdmJxCi0tLS0tRU5EIENFUlRJRklDQVRFLS0tLS0K
---
apiVersion: coordination.k8s.io/v1
kind: Lease
metadata:
  name: gpuwarden
  namespace: gpuwarden
  uid: 62c9f189-94db-4c56-ae57-7dadd16c7e6f
  creationTimestamp: '2026-12-25T17:31:32Z'
spec:
  holderIdentity: gpuwarden-0_22110_2a282e
  renewTime: '2026-12-25T17:31:50.591067Z'
  leaseDurationSeconds: 5
