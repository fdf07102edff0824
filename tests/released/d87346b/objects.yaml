apiVersion: batch/v1
kind: Job
metadata:
  annotations:
    gpuwarden.io/stamp: '{"v":1,"claim":"835ca65ca40e62bbb657","state":"admitted","queue":"team","podSets":[{"name":"main","count":2,"requests":{"nvidia.com/gpu":"4"},"flavors":["gpu"],"nodes":{"a100":2},"pin":["kubernetes.io/hostname"],"domain":{"example.com/block":"b1","example.com/rack":"r1"},"slicePath":["kubernetes.io/hostname"],"sliceSize":2}],"added":{"main":{"metadata":{"labels":{"gpuwarden.io/pod-set":"main"}},"spec":{"nodeSelector":{"pool":"gpu"},"tolerations":[{"key":"nvidia.com/gpu","operator":"Exists","effect":"NoSchedule"}]}}}}'
  creationTimestamp: '2026-12-25T17:31:35Z'
  generation: 1
  labels:
    kueue.x-k8s.io/queue-name: team
  name: admitted
  namespace: default
  resourceVersion: '353'
  uid: 01248063-bf94-4643-818c-3f0b636ec48b
spec:
  backoffLimit: 6
  completionMode: Indexed
  completions: 2
  manualSelector: false
  parallelism: 2
  podReplacementPolicy: TerminatingOrFailed
  selector:
    matchLabels:
      batch.kubernetes.io/controller-uid: 01248063-bf94-4643-818c-3f0b636ec48b
  suspend: false
  template:
    metadata:
      annotations:
        kueue.x-k8s.io/podset-required-topology: example.com/rack
        kueue.x-k8s.io/podset-slice-required-topology: kubernetes.io/hostname
        kueue.x-k8s.io/podset-slice-size: '2'
      labels:
        batch.kubernetes.io/controller-uid: 01248063-bf94-4643-818c-3f0b636ec48b
        batch.kubernetes.io/job-name: admitted
        controller-uid: 01248063-bf94-4643-818c-3f0b636ec48b
        gpuwarden.io/pod-set: main
        job-name: admitted
    spec:
      containers:
      - image: busybox
        imagePullPolicy: Always
        name: main
        resources:
          limits:
            nvidia.com/gpu: '4'
        terminationMessagePath: /dev/termination-log
        terminationMessagePolicy: File
      dnsPolicy: ClusterFirst
      nodeSelector:
        pool: gpu
      restartPolicy: Never
      schedulerName: default-scheduler
      securityContext: {}
      terminationGracePeriodSeconds: 30
      tolerations:
      - effect: NoSchedule
        key: nvidia.com/gpu
        operator: Exists
status:
  active: 2
  ready: 2
  startTime: '2026-12-25T17:31:35Z'
  terminating: 0
  uncountedTerminatedPods: {}
---
apiVersion: batch/v1
kind: Job
metadata:
  annotations:
    gpuwarden.io/stamp: '{"v":1,"claim":"b79f3d7787f679a78942","state":"waiting","queue":"patient","priority":100,"since":1798219896176435,"added":{"main":{"metadata":{"labels":{"gpuwarden.io/pod-set":"main"}}}}}'
  creationTimestamp: '2026-12-25T17:31:36Z'
  generation: 1
  labels:
    kueue.x-k8s.io/queue-name: patient
  name: waiting
  namespace: default
  resourceVersion: '344'
  uid: 789ca6a0-1f28-46f6-831e-5d94f5c44405
spec:
  backoffLimit: 6
  completionMode: Indexed
  completions: 1
  manualSelector: false
  parallelism: 1
  podReplacementPolicy: TerminatingOrFailed
  selector:
    matchLabels:
      batch.kubernetes.io/controller-uid: 789ca6a0-1f28-46f6-831e-5d94f5c44405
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
      containers:
      - image: busybox
        imagePullPolicy: Always
        name: main
        resources:
          limits:
            nvidia.com/gpu: '6'
        terminationMessagePath: /dev/termination-log
        terminationMessagePolicy: File
      dnsPolicy: ClusterFirst
      priorityClassName: high
      restartPolicy: Never
      schedulerName: default-scheduler
      securityContext: {}
      terminationGracePeriodSeconds: 30
status:
  conditions:
  - lastProbeTime: '2026-12-25T17:31:36Z'
    lastTransitionTime: '2026-12-25T17:31:36Z'
    message: Job suspended
    reason: JobSuspended
    status: 'True'
    type: Suspended
  ready: 0
  terminating: 0
  uncountedTerminatedPods: {}
---
apiVersion: batch/v1
kind: Job
metadata:
  annotations:
    gpuwarden.io/stamp: '{"v":1,"claim":"cbef30d02930976c1ab7","state":"suspended","queue":"team","added":{"main":{"metadata":{"labels":{"gpuwarden.io/pod-set":"main"}}}}}'
  creationTimestamp: '2026-12-25T17:31:36Z'
  generation: 1
  labels:
    kueue.x-k8s.io/queue-name: team
  name: suspended
  namespace: default
  resourceVersion: '349'
  uid: 3138f956-8367-46d5-b90c-694043de4f28
spec:
  backoffLimit: 6
  completionMode: Indexed
  completions: 1
  manualSelector: false
  parallelism: 1
  podReplacementPolicy: TerminatingOrFailed
  selector:
    matchLabels:
      batch.kubernetes.io/controller-uid: 3138f956-8367-46d5-b90c-694043de4f28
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
      containers:
      - image: busybox
        imagePullPolicy: Always
        name: main
        resources:
          limits:
            nvidia.com/gpu: '1'
        terminationMessagePath: /dev/termination-log
        terminationMessagePolicy: File
      dnsPolicy: ClusterFirst
      restartPolicy: Never
      schedulerName: default-scheduler
      securityContext: {}
      terminationGracePeriodSeconds: 30
status:
  conditions:
  - lastProbeTime: '2026-12-25T17:31:36Z'
    lastTransitionTime: '2026-12-25T17:31:36Z'
    message: Job suspended
    reason: JobSuspended
    status: 'True'
    type: Suspended
  ready: 0
  terminating: 0
  uncountedTerminatedPods: {}
---
apiVersion: batch/v1
kind: Job
metadata:
  annotations:
    gpuwarden.io/stamp: '{"v":1,"claim":"33c61b5ee5bbff635d8e","state":"waiting","queue":"repair","replans":1,"notBefore":1798219905208331,"avoid":["frail-3"],"added":{"main":{"metadata":{"labels":{"gpuwarden.io/pod-set":"main"}},"spec":{"nodeSelector":{"pool":"frail"}}}}}'
  creationTimestamp: '2026-12-25T17:31:39Z'
  generation: 2
  labels:
    kueue.x-k8s.io/queue-name: repair
  name: replanned
  namespace: default
  resourceVersion: '428'
  uid: f4914cb0-de93-4eb1-b664-05ad516e5ef5
spec:
  backoffLimit: 0
  completionMode: Indexed
  completions: 1
  manualSelector: false
  parallelism: 1
  podReplacementPolicy: TerminatingOrFailed
  selector:
    matchLabels:
      batch.kubernetes.io/controller-uid: f4914cb0-de93-4eb1-b664-05ad516e5ef5
  suspend: true
  template:
    metadata:
      annotations:
        kueue.x-k8s.io/podset-required-topology: example.com/rack
      labels:
        batch.kubernetes.io/controller-uid: f4914cb0-de93-4eb1-b664-05ad516e5ef5
        batch.kubernetes.io/job-name: replanned
        controller-uid: f4914cb0-de93-4eb1-b664-05ad516e5ef5
        gpuwarden.io/pod-set: main
        job-name: replanned
    spec:
      containers:
      - image: busybox
        imagePullPolicy: Always
        name: main
        resources:
          limits:
            nvidia.com/gpu: '2'
        terminationMessagePath: /dev/termination-log
        terminationMessagePolicy: File
      dnsPolicy: ClusterFirst
      nodeSelector:
        pool: frail
      restartPolicy: Never
      schedulerName: default-scheduler
      schedulingGates:
      - name: example.com/wait
      securityContext: {}
      terminationGracePeriodSeconds: 30
status:
  conditions:
  - lastProbeTime: '2026-12-25T17:31:45Z'
    lastTransitionTime: '2026-12-25T17:31:45Z'
    message: Job suspended
    reason: JobSuspended
    status: 'True'
    type: Suspended
  ready: 0
  startTime: '2026-12-25T17:31:39Z'
  terminating: 0
  uncountedTerminatedPods: {}
---
apiVersion: batch/v1
kind: Job
metadata:
  annotations:
    gpuwarden.io/stamp: '{"v":1,"claim":"e8e4041628c44156514a","state":"admitted","queue":"aligned","podSets":[{"name":"main","count":1,"requests":{"cpu":"2","memory":"1Gi","nvidia.com/gpu":"2"},"flavors":["numa"],"nodes":{"zoned":1},"pin":["kubernetes.io/hostname"],"numaPolicy":"single-numa-node","guaranteed":true}],"added":{".":{"metadata":{"annotations":{"scheduling.volcano.sh/group-min-member":"1"}}},"main":{"metadata":{"labels":{"gpuwarden.io/pod-set":"main"}},"spec":{"schedulerName":"volcano","nodeSelector":{"pool":"numa"}}}}}'
    scheduling.volcano.sh/group-min-member: '1'
  creationTimestamp: '2026-12-25T17:31:37Z'
  generation: 1
  labels:
    kueue.x-k8s.io/queue-name: aligned
  name: numa
  namespace: default
  resourceVersion: '357'
  uid: 13f30c7d-dfb4-475d-96fa-95857e9d56eb
spec:
  backoffLimit: 6
  completionMode: Indexed
  completions: 1
  manualSelector: false
  parallelism: 1
  podReplacementPolicy: TerminatingOrFailed
  selector:
    matchLabels:
      batch.kubernetes.io/controller-uid: 13f30c7d-dfb4-475d-96fa-95857e9d56eb
  suspend: false
  template:
    metadata:
      annotations:
        volcano.sh/numa-topology-policy: single-numa-node
      labels:
        batch.kubernetes.io/controller-uid: 13f30c7d-dfb4-475d-96fa-95857e9d56eb
        batch.kubernetes.io/job-name: numa
        controller-uid: 13f30c7d-dfb4-475d-96fa-95857e9d56eb
        gpuwarden.io/pod-set: main
        job-name: numa
    spec:
      containers:
      - image: busybox
        imagePullPolicy: Always
        name: main
        resources:
          limits:
            cpu: '2'
            memory: 1Gi
            nvidia.com/gpu: '2'
        terminationMessagePath: /dev/termination-log
        terminationMessagePolicy: File
      dnsPolicy: ClusterFirst
      nodeSelector:
        pool: numa
      restartPolicy: Never
      schedulerName: volcano
      securityContext: {}
      terminationGracePeriodSeconds: 30
status:
  active: 1
  ready: 0
  startTime: '2026-12-25T17:31:37Z'
  terminating: 0
  uncountedTerminatedPods: {}
---
apiVersion: batch/v1
kind: Job
metadata:
  annotations:
    gpuwarden.io/stamp: '{"v":1,"claim":"8d804843549f981f044e","state":"admitted","queue":"ascend","podSets":[{"name":"main","count":2,"requests":{"huawei.com/Ascend910":"8"},"flavors":["atlas"],"nodes":{"atlas-1":1,"atlas-2":1},"pin":["kubernetes.io/hostname"],"switchRole":"filler"}],"added":{"main":{"metadata":{"labels":{"gpuwarden.io/pod-set":"main"}},"spec":{"nodeSelector":{"pool":"atlas"}}}}}'
  creationTimestamp: '2026-12-25T17:31:37Z'
  generation: 1
  labels:
    kueue.x-k8s.io/queue-name: ascend
  name: ascend
  namespace: default
  resourceVersion: '395'
  uid: 6dac37c2-3a5e-46b5-84bc-8fbc5731a9b4
spec:
  backoffLimit: 6
  completionMode: Indexed
  completions: 2
  manualSelector: false
  parallelism: 2
  podReplacementPolicy: TerminatingOrFailed
  selector:
    matchLabels:
      batch.kubernetes.io/controller-uid: 6dac37c2-3a5e-46b5-84bc-8fbc5731a9b4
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
      containers:
      - image: busybox
        imagePullPolicy: Always
        name: main
        resources:
          limits:
            huawei.com/Ascend910: '8'
        terminationMessagePath: /dev/termination-log
        terminationMessagePolicy: File
      dnsPolicy: ClusterFirst
      nodeSelector:
        pool: atlas
      restartPolicy: Never
      schedulerName: default-scheduler
      securityContext: {}
      terminationGracePeriodSeconds: 30
status:
  active: 2
  ready: 2
  startTime: '2026-12-25T17:31:37Z'
  terminating: 0
  uncountedTerminatedPods: {}
---
apiVersion: batch/v1
kind: Job
metadata:
  annotations:
    gpuwarden.io/stamp: '{"v":1,"claim":"bca490bdf144b5329832","state":"admitted","queue":"training","podSets":[{"name":"main","count":1,"requests":{"nvidia.com/gpu":"1"},"flavors":["big"],"nodes":{"big-1":1},"pin":["kubernetes.io/hostname"],"soft":true}],"added":{".":{"metadata":{"annotations":{"scheduling.volcano.sh/group-min-member":"1"}}},"main":{"metadata":{"labels":{"gpuwarden.io/pod-set":"main"},"annotations":{"scheduling.volcano.sh/queue-name":"training"}},"spec":{"schedulerName":"volcano","nodeSelector":{"pool":"big"},"tolerations":[{"key":"nvidia.com/gpu","operator":"Exists","effect":"NoSchedule"}]}}}}'
    scheduling.volcano.sh/group-min-member: '1'
    scheduling.volcano.sh/queue-name: training
  creationTimestamp: '2026-12-25T17:31:38Z'
  generation: 1
  labels:
    batch.kubernetes.io/controller-uid: 6de8d47d-0a0d-4060-ad15-d9f2b9de6805
    batch.kubernetes.io/job-name: volcano-queue
    controller-uid: 6de8d47d-0a0d-4060-ad15-d9f2b9de6805
    gpuwarden.io/pod-set: main
    job-name: volcano-queue
  name: volcano-queue
  namespace: default
  resourceVersion: '380'
  uid: 6de8d47d-0a0d-4060-ad15-d9f2b9de6805
spec:
  backoffLimit: 6
  completionMode: Indexed
  completions: 1
  manualSelector: false
  parallelism: 1
  podReplacementPolicy: TerminatingOrFailed
  selector:
    matchLabels:
      batch.kubernetes.io/controller-uid: 6de8d47d-0a0d-4060-ad15-d9f2b9de6805
  suspend: false
  template:
    metadata:
      annotations:
        scheduling.volcano.sh/queue-name: training
      labels:
        batch.kubernetes.io/controller-uid: 6de8d47d-0a0d-4060-ad15-d9f2b9de6805
        batch.kubernetes.io/job-name: volcano-queue
        controller-uid: 6de8d47d-0a0d-4060-ad15-d9f2b9de6805
        gpuwarden.io/pod-set: main
        job-name: volcano-queue
    spec:
      containers:
      - image: busybox
        imagePullPolicy: Always
        name: main
        ports:
        - containerPort: 80
          hostPort: 8080
          protocol: TCP
        resources:
          limits:
            nvidia.com/gpu: '1'
        terminationMessagePath: /dev/termination-log
        terminationMessagePolicy: File
      dnsPolicy: ClusterFirst
      nodeSelector:
        pool: big
      restartPolicy: Never
      schedulerName: volcano
      securityContext: {}
      terminationGracePeriodSeconds: 30
      tolerations:
      - effect: NoSchedule
        key: nvidia.com/gpu
        operator: Exists
status:
  active: 1
  ready: 0
  startTime: '2026-12-25T17:31:38Z'
  terminating: 0
  uncountedTerminatedPods: {}
---
apiVersion: batch.volcano.sh/v1alpha1
kind: Job
metadata:
  annotations:
    gpuwarden.io/stamp: zlib:eJzN1T1vgzAQBuD/cjNJaggfyd61S8Yqg8EHsQo2BZO2ivjvPdNWqjJVFlJvA/vu/MDg9wZXOIoIqlbqDo6AhRQiUarORJmmoizz8gARjE46pG2pOu0cKlp6nXDyS26Q2mjT0FJv1QndCMfnGxjZ+V1qbHDzQJuVnYxbzhqQekdfR2VXrbTcVrbbNf1EDQLmCOpWXu3gB0GpGzhHYKzCpYHeNzGNoapeG1/xMpU4GHQ4brXdXezolrPPc3SnECwUMQtFwkKxZ6FI11WIMEXGQpGzUBQsFAcWCrHy5RnKWPn2DGWsfH3+kUFtUinKPWr7iTR67NBJJZ30z60ssV3m0ulvclBo/BDKxM2I7lcUznTe2GO1mMlywhYrZwf/3lvbUqmXUpWzLQ7SaWu+MvUFP2jz7jsjsL2v8gPg8V37vxEB1jUNpZUne6ouqKYWYT4vR39nYRhf8ODHgfyYBz8J5Cc8+PtA/p4HPw3kpzz4WSA/48HPA/k5D34RyC948A+B/AMPvgiNXcEld4ODl0nyitDoFf+cvfP8CYrqsfM=
  creationTimestamp: '2026-12-25T17:31:37Z'
  generation: 1
  name: compressed
  namespace: default
  resourceVersion: '375'
  uid: e6d9407d-4323-4f69-ab32-1affb858c965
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
        containers:
        - image: busybox
          name: main
          resources:
            limits:
              nvidia.com/gpu: '1'
        nodeSelector:
          pool: big
        tolerations:
        - effect: NoSchedule
          key: nvidia.com/gpu
          operator: Exists
  - name: stage-1
    replicas: 1
    template:
      metadata:
        labels:
          gpuwarden.io/pod-set: stage-1
      spec:
        containers:
        - image: busybox
          name: main
          resources:
            limits:
              nvidia.com/gpu: '1'
        nodeSelector:
          pool: big
        tolerations:
        - effect: NoSchedule
          key: nvidia.com/gpu
          operator: Exists
  - name: stage-2
    replicas: 1
    template:
      metadata:
        labels:
          gpuwarden.io/pod-set: stage-2
      spec:
        containers:
        - image: busybox
          name: main
          resources:
            limits:
              nvidia.com/gpu: '1'
        nodeSelector:
          pool: big
        tolerations:
        - effect: NoSchedule
          key: nvidia.com/gpu
          operator: Exists
  - name: stage-3
    replicas: 1
    template:
      metadata:
        labels:
          gpuwarden.io/pod-set: stage-3
      spec:
        containers:
        - image: busybox
          name: main
          resources:
            limits:
              nvidia.com/gpu: '1'
        nodeSelector:
          pool: big
        tolerations:
        - effect: NoSchedule
          key: nvidia.com/gpu
          operator: Exists
  - name: stage-4
    replicas: 1
    template:
      metadata:
        labels:
          gpuwarden.io/pod-set: stage-4
      spec:
        containers:
        - image: busybox
          name: main
          resources:
            limits:
              nvidia.com/gpu: '1'
        nodeSelector:
          pool: big
        tolerations:
        - effect: NoSchedule
          key: nvidia.com/gpu
          operator: Exists
  - name: stage-5
    replicas: 1
    template:
      metadata:
        labels:
          gpuwarden.io/pod-set: stage-5
      spec:
        containers:
        - image: busybox
          name: main
          resources:
            limits:
              nvidia.com/gpu: '1'
        nodeSelector:
          pool: big
        tolerations:
        - effect: NoSchedule
          key: nvidia.com/gpu
          operator: Exists
  - name: stage-6
    replicas: 1
    template:
      metadata:
        labels:
          gpuwarden.io/pod-set: stage-6
      spec:
        containers:
        - image: busybox
          name: main
          resources:
            limits:
              nvidia.com/gpu: '1'
        nodeSelector:
          pool: big
        tolerations:
        - effect: NoSchedule
          key: nvidia.com/gpu
          operator: Exists
  - name: stage-7
    replicas: 1
    template:
      metadata:
        labels:
          gpuwarden.io/pod-set: stage-7
      spec:
        containers:
        - image: busybox
          name: main
          resources:
            limits:
              nvidia.com/gpu: '1'
        nodeSelector:
          pool: big
        tolerations:
        - effect: NoSchedule
          key: nvidia.com/gpu
          operator: Exists
  - name: stage-8
    replicas: 1
    template:
      metadata:
        labels:
          gpuwarden.io/pod-set: stage-8
      spec:
        containers:
        - image: busybox
          name: main
          resources:
            limits:
              nvidia.com/gpu: '1'
        nodeSelector:
          pool: big
        tolerations:
        - effect: NoSchedule
          key: nvidia.com/gpu
          operator: Exists
  - name: stage-9
    replicas: 1
    template:
      metadata:
        labels:
          gpuwarden.io/pod-set: stage-9
      spec:
        containers:
        - image: busybox
          name: main
          resources:
            limits:
              nvidia.com/gpu: '1'
        nodeSelector:
          pool: big
        tolerations:
        - effect: NoSchedule
          key: nvidia.com/gpu
          operator: Exists
  - name: stage-10
    replicas: 1
    template:
      metadata:
        labels:
          gpuwarden.io/pod-set: stage-10
      spec:
        containers:
        - image: busybox
          name: main
          resources:
            limits:
              nvidia.com/gpu: '1'
        nodeSelector:
          pool: big
        tolerations:
        - effect: NoSchedule
          key: nvidia.com/gpu
          operator: Exists
  - name: stage-11
    replicas: 1
    template:
      metadata:
        labels:
          gpuwarden.io/pod-set: stage-11
      spec:
        containers:
        - image: busybox
          name: main
          resources:
            limits:
              nvidia.com/gpu: '1'
        nodeSelector:
          pool: big
        tolerations:
        - effect: NoSchedule
          key: nvidia.com/gpu
          operator: Exists
  - name: stage-12
    replicas: 1
    template:
      metadata:
        labels:
          gpuwarden.io/pod-set: stage-12
      spec:
        containers:
        - image: busybox
          name: main
          resources:
            limits:
              nvidia.com/gpu: '1'
        nodeSelector:
          pool: big
        tolerations:
        - effect: NoSchedule
          key: nvidia.com/gpu
          operator: Exists
---
apiVersion: v1
kind: Pod
metadata:
  annotations:
    batch.kubernetes.io/job-completion-index: '0'
    gpuwarden.io/stamp: '{"v":1,"claim":"0581e9c7a2abac0b836f","state":"admitted","queue":"repair","root":"f722aaaf-ec5c-423f-ada6-9acb22e8430f","slot":"frail-1","podSets":[{"name":"main","count":1,"requests":{"nvidia.com/gpu":"2"},"flavors":["frail"],"nodes":{"frail-2":1},"pin":["kubernetes.io/hostname"],"domain":{"example.com/block":"b1","example.com/rack":"r3"}}],"added":{"main":{"spec":{"nodeSelector":{"kubernetes.io/hostname":"frail-2"}}}}}'
    kueue.x-k8s.io/podset-required-topology: example.com/rack
  creationTimestamp: '2026-12-25T17:31:39Z'
  finalizers:
  - batch.kubernetes.io/job-tracking
  generateName: moved-0-
  generation: 1
  labels:
    batch.kubernetes.io/controller-uid: f722aaaf-ec5c-423f-ada6-9acb22e8430f
    batch.kubernetes.io/job-completion-index: '0'
    batch.kubernetes.io/job-name: moved
    controller-uid: f722aaaf-ec5c-423f-ada6-9acb22e8430f
    gpuwarden.io/pod-set: main
    job-name: moved
  name: moved-0-dzbzw
  namespace: default
  ownerReferences:
  - apiVersion: batch/v1
    blockOwnerDeletion: true
    controller: true
    kind: Job
    name: moved
    uid: f722aaaf-ec5c-423f-ada6-9acb22e8430f
  resourceVersion: '401'
  uid: 29f48ed5-eddb-4ffc-83a0-0682542992ee
spec:
  containers:
  - env:
    - name: JOB_COMPLETION_INDEX
      valueFrom:
        fieldRef:
          apiVersion: v1
          fieldPath: metadata.labels['batch.kubernetes.io/job-completion-index']
    image: busybox
    imagePullPolicy: Always
    name: main
    resources:
      limits:
        nvidia.com/gpu: '2'
      requests:
        nvidia.com/gpu: '2'
    terminationMessagePath: /dev/termination-log
    terminationMessagePolicy: File
    volumeMounts:
    - mountPath: /var/run/secrets/kubernetes.io/serviceaccount
      name: kube-api-access-vdz7d
      readOnly: true
  dnsPolicy: ClusterFirst
  enableServiceLinks: true
  hostname: moved-0
  nodeName: frail-2
  nodeSelector:
    kubernetes.io/hostname: frail-2
    pool: frail
  preemptionPolicy: PreemptLowerPriority
  priority: 0
  restartPolicy: Never
  schedulerName: default-scheduler
  securityContext: {}
  serviceAccount: default
  serviceAccountName: default
  terminationGracePeriodSeconds: 30
  tolerations:
  - effect: NoExecute
    key: node.kubernetes.io/not-ready
    operator: Exists
    tolerationSeconds: 300
  - effect: NoExecute
    key: node.kubernetes.io/unreachable
    operator: Exists
    tolerationSeconds: 300
  volumes:
  - name: kube-api-access-vdz7d
    projected:
      defaultMode: 420
      sources:
      - serviceAccountToken:
          expirationSeconds: 3607
          path: token
      - configMap:
          items:
          - key: ca.crt
            path: ca.crt
          name: kube-root-ca.crt
      - downwardAPI:
          items:
          - fieldRef:
              apiVersion: v1
              fieldPath: metadata.namespace
            path: namespace
status:
  conditions:
  - lastProbeTime: null
    lastTransitionTime: null
    status: 'True'
    type: Ready
  - lastProbeTime: null
    lastTransitionTime: '2026-12-25T17:31:39Z'
    status: 'True'
    type: PodScheduled
  phase: Running
  qosClass: BestEffort
---
apiVersion: v1
kind: Pod
metadata:
  annotations:
    batch.kubernetes.io/job-completion-index: '0'
    gpuwarden.io/stamp: '{"v":1,"claim":"7bb884a248fd4e1021fe","state":"admitted","queue":"team","root":"01248063-bf94-4643-818c-3f0b636ec48b","podSets":[{"name":"main","count":1,"requests":{"nvidia.com/gpu":"4"},"flavors":["gpu"],"nodes":{"a100":1},"pin":["kubernetes.io/hostname"],"domain":{"example.com/block":"b1","example.com/rack":"r1"},"slicePath":["kubernetes.io/hostname"],"sliceSize":2}],"added":{"main":{"spec":{"nodeSelector":{"kubernetes.io/hostname":"a100"}}}}}'
    kueue.x-k8s.io/podset-required-topology: example.com/rack
    kueue.x-k8s.io/podset-slice-required-topology: kubernetes.io/hostname
    kueue.x-k8s.io/podset-slice-size: '2'
  creationTimestamp: '2026-12-25T17:31:35Z'
  finalizers:
  - batch.kubernetes.io/job-tracking
  generateName: admitted-0-
  generation: 1
  labels:
    batch.kubernetes.io/controller-uid: 01248063-bf94-4643-818c-3f0b636ec48b
    batch.kubernetes.io/job-completion-index: '0'
    batch.kubernetes.io/job-name: admitted
    controller-uid: 01248063-bf94-4643-818c-3f0b636ec48b
    gpuwarden.io/pod-set: main
    job-name: admitted
  name: admitted-0-dmj64
  namespace: default
  ownerReferences:
  - apiVersion: batch/v1
    blockOwnerDeletion: true
    controller: true
    kind: Job
    name: admitted
    uid: 01248063-bf94-4643-818c-3f0b636ec48b
  resourceVersion: '336'
  uid: 6047c165-da1d-458a-948b-637424ba5cae
spec:
  containers:
  - env:
    - name: JOB_COMPLETION_INDEX
      valueFrom:
        fieldRef:
          apiVersion: v1
          fieldPath: metadata.labels['batch.kubernetes.io/job-completion-index']
    image: busybox
    imagePullPolicy: Always
    name: main
    resources:
      limits:
        nvidia.com/gpu: '4'
      requests:
        nvidia.com/gpu: '4'
    terminationMessagePath: /dev/termination-log
    terminationMessagePolicy: File
    volumeMounts:
    - mountPath: /var/run/secrets/kubernetes.io/serviceaccount
      name: kube-api-access-mbrgv
      readOnly: true
  dnsPolicy: ClusterFirst
  enableServiceLinks: true
  hostname: admitted-0
  nodeName: a100
  nodeSelector:
    kubernetes.io/hostname: a100
    pool: gpu
  preemptionPolicy: PreemptLowerPriority
  priority: 0
  restartPolicy: Never
  schedulerName: default-scheduler
  securityContext: {}
  serviceAccount: default
  serviceAccountName: default
  terminationGracePeriodSeconds: 30
  tolerations:
  - effect: NoSchedule
    key: nvidia.com/gpu
    operator: Exists
  - effect: NoExecute
    key: node.kubernetes.io/not-ready
    operator: Exists
    tolerationSeconds: 300
  - effect: NoExecute
    key: node.kubernetes.io/unreachable
    operator: Exists
    tolerationSeconds: 300
  volumes:
  - name: kube-api-access-mbrgv
    projected:
      defaultMode: 420
      sources:
      - serviceAccountToken:
          expirationSeconds: 3607
          path: token
      - configMap:
          items:
          - key: ca.crt
            path: ca.crt
          name: kube-root-ca.crt
      - downwardAPI:
          items:
          - fieldRef:
              apiVersion: v1
              fieldPath: metadata.namespace
            path: namespace
status:
  conditions:
  - lastProbeTime: null
    lastTransitionTime: null
    status: 'True'
    type: Ready
  - lastProbeTime: null
    lastTransitionTime: '2026-12-25T17:31:35Z'
    status: 'True'
    type: PodScheduled
  phase: Running
  qosClass: BestEffort
---
apiVersion: v1
kind: Pod
metadata:
  annotations:
    gpuwarden.io/stamp: '{"v":1,"claim":"5d49672290b051a2e5d2","state":"waiting","queue":"patient","since":1798219896405859,"added":{"main":{"metadata":{"labels":{"gpuwarden.io/pod-set":"main"}}}}}'
  creationTimestamp: '2026-12-25T17:31:36Z'
  generation: 1
  labels:
    gpuwarden.io/pod-set: main
    kueue.x-k8s.io/queue-name: patient
  name: gated
  namespace: default
  resourceVersion: '346'
  uid: 4615a997-a0a8-4bff-8a86-a7d22b6fb173
spec:
  containers:
  - image: busybox
    imagePullPolicy: Always
    name: main
    resources:
      limits:
        nvidia.com/gpu: '5'
      requests:
        nvidia.com/gpu: '5'
    terminationMessagePath: /dev/termination-log
    terminationMessagePolicy: File
    volumeMounts:
    - mountPath: /var/run/secrets/kubernetes.io/serviceaccount
      name: kube-api-access-jsnss
      readOnly: true
  dnsPolicy: ClusterFirst
  enableServiceLinks: true
  preemptionPolicy: PreemptLowerPriority
  priority: 0
  restartPolicy: Always
  schedulerName: default-scheduler
  schedulingGates:
  - name: gpuwarden.io/admission
  securityContext: {}
  serviceAccount: default
  serviceAccountName: default
  terminationGracePeriodSeconds: 30
  tolerations:
  - effect: NoExecute
    key: node.kubernetes.io/not-ready
    operator: Exists
    tolerationSeconds: 300
  - effect: NoExecute
    key: node.kubernetes.io/unreachable
    operator: Exists
    tolerationSeconds: 300
  volumes:
  - name: kube-api-access-jsnss
    projected:
      defaultMode: 420
      sources:
      - serviceAccountToken:
          expirationSeconds: 3607
          path: token
      - configMap:
          items:
          - key: ca.crt
            path: ca.crt
          name: kube-root-ca.crt
      - downwardAPI:
          items:
          - fieldRef:
              apiVersion: v1
              fieldPath: metadata.namespace
            path: namespace
status:
  conditions:
  - lastProbeTime: null
    lastTransitionTime: '2026-12-25T17:31:36Z'
    message: Scheduling is blocked due to non-empty scheduling gates
    reason: SchedulingGated
    status: 'False'
    type: PodScheduled
  phase: Pending
  qosClass: BestEffort
