queues --policy policy --cluster snapshot.yaml:
  status: 0
  output:
  - queue: aligned
    cohort: null
    stopped: false
    waiting: 0
    line: []
    quotas:
    - {flavor: numa, resource: nvidia.com/gpu, used: '2', nominal: '8', borrowed: '0', limit: '8', available: '6'}
  - queue: ascend
    cohort: null
    stopped: false
    waiting: 0
    line: []
    quotas:
    - {flavor: atlas, resource: huawei.com/Ascend910, used: '16', nominal: '16', borrowed: '0', limit: '16', available: '0'}
  - queue: patient
    cohort: lab
    stopped: false
    waiting: 2
    line: [Job default/waiting, Pod default/gated]
    quotas:
    - {flavor: gpu, resource: nvidia.com/gpu, used: '0', nominal: '4', borrowed: '0', limit: '14', available: '4'}
  - queue: repair
    cohort: null
    stopped: false
    waiting: 1
    line: [Job default/replanned]
    quotas:
    - {flavor: frail, resource: nvidia.com/gpu, used: '2', nominal: '6', borrowed: '0', limit: '6', available: '4'}
  - queue: team
    cohort: lab
    stopped: false
    waiting: 0
    line: []
    quotas:
    - {flavor: gpu, resource: nvidia.com/gpu, used: '10', nominal: '10', borrowed: '0', limit: '12', available: '2'}
  - queue: training
    cohort: root
    stopped: false
    waiting: 0
    line: []
    quotas:
    - {flavor: '*', resource: nvidia.com/gpu, used: '17', nominal: '20', borrowed: '0', limit: '20', available: '3'}
topology --policy policy --cluster snapshot.yaml:
  status: 0
  output:
  - flavor: atlas
    resource: huawei.com/Ascend910
    gpusPerPod: 1
    largestGang:
    - {level: null, domain: null, pods: 0, gpus: 0}
    - {level: example.com/block, domain: b1, pods: 0, gpus: 0}
    - {level: example.com/rack, domain: b1/r4, pods: 0, gpus: 0}
    - {level: kubernetes.io/hostname, domain: atlas-1, pods: 0, gpus: 0}
    free: 0
    allocatable: 16
    capacity: 16
    pods: 0
    domains:
    - level: example.com/block
      name: b1
      free: 0
      allocatable: 16
      capacity: 16
      pods: 0
      domains:
      - level: example.com/rack
        name: r4
        free: 0
        allocatable: 16
        capacity: 16
        pods: 0
        domains:
        - {level: kubernetes.io/hostname, name: atlas-1, free: 0, allocatable: 8, capacity: 8, pods: 0, unusable: null}
        - {level: kubernetes.io/hostname, name: atlas-2, free: 0, allocatable: 8, capacity: 8, pods: 0, unusable: null}
  - flavor: big
    resource: nvidia.com/gpu
    gpusPerPod: 1
    largestGang:
    - {level: null, domain: null, pods: 7, gpus: 7}
    - {level: example.com/block, domain: b1, pods: 7, gpus: 7}
    - {level: example.com/rack, domain: b1/r5, pods: 7, gpus: 7}
    - {level: kubernetes.io/hostname, domain: big-1, pods: 7, gpus: 7}
    free: 7
    allocatable: 24
    capacity: 24
    pods: 7
    domains:
    - level: example.com/block
      name: b1
      free: 7
      allocatable: 24
      capacity: 24
      pods: 7
      domains:
      - level: example.com/rack
        name: r5
        free: 7
        allocatable: 16
        capacity: 16
        pods: 7
        domains:
        - {level: kubernetes.io/hostname, name: big-1, free: 7, allocatable: 16, capacity: 16, pods: 7, unusable: null}
      - level: example.com/rack
        name: r6
        free: 0
        allocatable: 8
        capacity: 8
        pods: 0
        domains:
        - {level: kubernetes.io/hostname, name: big-2, free: 0, allocatable: 8, capacity: 8, pods: 0, unusable: null}
  - flavor: frail
    resource: nvidia.com/gpu
    gpusPerPod: 1
    largestGang:
    - {level: null, domain: null, pods: 0, gpus: 0}
    - {level: example.com/block, domain: b1, pods: 0, gpus: 0}
    - {level: example.com/rack, domain: b1/r3, pods: 0, gpus: 0}
    - {level: kubernetes.io/hostname, domain: frail-1, pods: 0, gpus: 0}
    free: 0
    allocatable: 6
    capacity: 6
    pods: 0
    domains:
    - level: example.com/block
      name: b1
      free: 0
      allocatable: 6
      capacity: 6
      pods: 0
      domains:
      - level: example.com/rack
        name: r3
        free: 0
        allocatable: 6
        capacity: 6
        pods: 0
        domains:
        - {level: kubernetes.io/hostname, name: frail-1, free: 0, allocatable: 2, capacity: 2, pods: 0, unusable: cordoned}
        - {level: kubernetes.io/hostname, name: frail-2, free: 0, allocatable: 2, capacity: 2, pods: 0, unusable: null}
        - {level: kubernetes.io/hostname, name: frail-3, free: 0, allocatable: 2, capacity: 2, pods: 0, unusable: cordoned}
  - flavor: gpu
    resource: nvidia.com/gpu
    gpusPerPod: 1
    largestGang:
    - {level: null, domain: null, pods: 6, gpus: 6}
    - {level: example.com/block, domain: b1, pods: 6, gpus: 6}
    - {level: example.com/rack, domain: b1/r1, pods: 6, gpus: 6}
    - {level: kubernetes.io/hostname, domain: p40, pods: 6, gpus: 6}
    free: 6
    allocatable: 16
    capacity: 16
    pods: 6
    domains:
    - level: example.com/block
      name: b1
      free: 6
      allocatable: 16
      capacity: 16
      pods: 6
      domains:
      - level: example.com/rack
        name: r1
        free: 6
        allocatable: 16
        capacity: 16
        pods: 6
        domains:
        - {level: kubernetes.io/hostname, name: a100, free: 0, allocatable: 8, capacity: 8, pods: 0, unusable: null}
        - {level: kubernetes.io/hostname, name: p40, free: 6, allocatable: 8, capacity: 8, pods: 6, unusable: null}
  - flavor: numa
    resource: nvidia.com/gpu
    gpusPerPod: 1
    largestGang:
    - {level: null, domain: null, pods: 6, gpus: 6}
    - {level: example.com/block, domain: b1, pods: 6, gpus: 6}
    - {level: example.com/rack, domain: b1/r2, pods: 6, gpus: 6}
    - {level: kubernetes.io/hostname, domain: zoned, pods: 6, gpus: 6}
    free: 6
    allocatable: 8
    capacity: 8
    pods: 6
    domains:
    - level: example.com/block
      name: b1
      free: 6
      allocatable: 8
      capacity: 8
      pods: 6
      domains:
      - level: example.com/rack
        name: r2
        free: 6
        allocatable: 8
        capacity: 8
        pods: 6
        domains:
        - {level: kubernetes.io/hostname, name: zoned, free: 6, allocatable: 8, capacity: 8, pods: 6, unusable: null}
why job/admitted --policy policy --cluster snapshot.yaml:
  status: 0
  output:
  - kind: Job
    namespace: default
    name: admitted
    state: running
    reason: null
    queue: team
    position: null
    ahead: []
    quota: []
    holders: []
    nodes: []
    nearestMiss: null
why job/waiting --policy policy --cluster snapshot.yaml:
  status: 1
  output:
  - kind: Job
    namespace: default
    name: waiting
    state: waiting
    reason: OverQuota
    queue: patient
    position: 1
    ahead: []
    quota:
    - {flavor: gpu, resource: nvidia.com/gpu, used: '0', nominal: '4', borrowed: '0', limit: '14', available: '4', needed: '6'}
    holders: []
    nodes: []
    nearestMiss: null
why job/suspended --policy policy --cluster snapshot.yaml:
  status: 1
  output:
  - kind: Job
    namespace: default
    name: suspended
    state: suspended
    reason: Suspended
    queue: team
    position: null
    ahead: []
    quota: []
    holders: []
    nodes: []
    nearestMiss: null
why job/replanned --policy policy --cluster snapshot.yaml:
  status: 1
  output:
  - kind: Job
    namespace: default
    name: replanned
    state: waiting
    reason: NoRoom
    queue: repair
    position: 1
    ahead: []
    quota:
    - {flavor: frail, resource: nvidia.com/gpu, used: '2', nominal: '6', borrowed: '0', limit: '6', available: '4', needed: '2'}
    holders:
    - {workload: Job default/moved, queue: repair, flavor: frail, resource: nvidia.com/gpu, amount: '2', ageSeconds: 12.0}
    nodes:
    - count: 2
      nodes: [frail-1, frail-3]
    - count: 1
      nodes: [frail-2]
    - count: 7
      nodes: [a100, atlas-1, atlas-2, big-1, big-2, p40, zoned]
    nearestMiss: {node: frail-1}
why job/moved --policy policy --cluster snapshot.yaml:
  status: 0
  output:
  - kind: Job
    namespace: default
    name: moved
    state: running
    reason: null
    queue: repair
    position: null
    ahead: []
    quota: []
    holders: []
    nodes: []
    nearestMiss: null
why job/numa --policy policy --cluster snapshot.yaml:
  status: 1
  output:
  - kind: Job
    namespace: default
    name: numa
    state: pending
    reason: NotScheduled
    queue: aligned
    position: null
    ahead: []
    quota:
    - {flavor: numa, resource: nvidia.com/gpu, used: '2', nominal: '8', borrowed: '0', limit: '8', available: '6', needed: null}
    holders:
    - {workload: Job default/numa, queue: aligned, flavor: numa, resource: nvidia.com/gpu, amount: '2', ageSeconds: 13.0}
    nodes:
    - count: 1
      nodes: [zoned]
    - count: 9
      nodes: [a100, atlas-1, atlas-2, big-1, big-2, frail-1, frail-2, frail-3, p40]
    nearestMiss: null
why job/ascend --policy policy --cluster snapshot.yaml:
  status: 0
  output:
  - kind: Job
    namespace: default
    name: ascend
    state: running
    reason: null
    queue: ascend
    position: null
    ahead: []
    quota: []
    holders: []
    nodes: []
    nearestMiss: null
why job/volcano-queue --policy policy --cluster snapshot.yaml:
  status: 1
  output:
  - kind: Job
    namespace: default
    name: volcano-queue
    state: pending
    reason: NotScheduled
    queue: training
    position: null
    ahead: []
    quota:
    - {flavor: '*', resource: nvidia.com/gpu, used: '17', nominal: '20', borrowed: '0', limit: '20', available: '3', needed: null}
    holders:
    - {workload: Job default/compressed, queue: training, flavor: '*', resource: nvidia.com/gpu, amount: '13', ageSeconds: 13.0}
    - {workload: Job default/tier, queue: training, flavor: '*', resource: nvidia.com/gpu, amount: '3', ageSeconds: 13.0}
    - {workload: Job default/volcano-queue, queue: training, flavor: '*', resource: nvidia.com/gpu, amount: '1', ageSeconds: 12.0}
    nodes:
    - count: 1
      nodes: [big-1]
    - count: 1
      nodes: [big-2]
    - count: 8
      nodes: [a100, atlas-1, atlas-2, frail-1, frail-2, frail-3, p40, zoned]
    nearestMiss: null
why vcjob/compressed --policy policy --cluster snapshot.yaml:
  status: 1
  output:
  - kind: Job
    namespace: default
    name: compressed
    state: podless
    reason: PodsMissing
    queue: null
    position: null
    ahead: []
    quota: []
    holders: []
    nodes: []
    nearestMiss: null
why vcjob/tier --policy policy --cluster snapshot.yaml:
  status: 1
  output:
  - kind: Job
    namespace: default
    name: tier
    state: podless
    reason: PodsMissing
    queue: null
    position: null
    ahead: []
    quota: []
    holders: []
    nodes: []
    nearestMiss: null
why pod/gated --policy policy --cluster snapshot.yaml:
  status: 1
  output:
  - kind: Pod
    namespace: default
    name: gated
    state: waiting
    reason: OverQuota
    queue: patient
    position: 2
    ahead: [Job default/waiting]
    quota:
    - {flavor: gpu, resource: nvidia.com/gpu, used: '0', nominal: '4', borrowed: '0', limit: '14', available: '4', needed: '5'}
    holders: []
    nodes: []
    nearestMiss: null
why pod/cuda --policy policy --cluster snapshot.yaml:
  status: 0
  output:
  - kind: Pod
    namespace: default
    name: cuda
    state: running
    reason: null
    queue: null
    position: null
    ahead: []
    quota: []
    holders: []
    nodes: []
    nearestMiss: null
audit replay audit.jsonl --policy policy:
  status: 0
  output: []
audit replay audit.jsonl --policy policy-changed:
  status: 1
  output:
  - time: '2026-12-25T17:31:35.808258Z'
    kind: Job
    namespace: default
    name: admitted
    uid: 01248063-bf94-4643-818c-3f0b636ec48b
    user: admin
    operation: CREATE
    queue: team
    verdict: admit
    reason: Admitted
    replayed: {verdict: deny, reason: Impossible, queue: team}
  - time: '2026-12-25T17:31:36.184546Z'
    kind: Job
    namespace: default
    name: waiting
    uid: 789ca6a0-1f28-46f6-831e-5d94f5c44405
    user: admin
    operation: CREATE
    queue: patient
    verdict: wait
    reason: OverQuota
    replayed: {verdict: deny, reason: OverQuota, queue: patient}
  - time: '2026-12-25T17:31:36.413403Z'
    kind: Pod
    namespace: default
    name: gated
    uid: 4615a997-a0a8-4bff-8a86-a7d22b6fb173
    user: admin
    operation: CREATE
    queue: patient
    verdict: wait
    reason: OverQuota
    replayed: {verdict: deny, reason: OverQuota, queue: patient}
  - time: '2026-12-25T17:31:37.082286Z'
    kind: Job
    namespace: default
    name: numa
    uid: 13f30c7d-dfb4-475d-96fa-95857e9d56eb
    user: admin
    operation: CREATE
    queue: aligned
    verdict: admit
    reason: Admitted
    replayed: {verdict: deny, reason: Impossible, queue: aligned}
  - time: '2026-12-25T17:31:37.570158Z'
    kind: Job
    namespace: default
    name: ascend
    uid: 6dac37c2-3a5e-46b5-84bc-8fbc5731a9b4
    user: admin
    operation: CREATE
    queue: ascend
    verdict: admit
    reason: Admitted
    replayed: {verdict: deny, reason: Impossible, queue: ascend}
  - time: '2026-12-25T17:31:37.862419Z'
    kind: Job
    namespace: default
    name: tier
    uid: 0234334f-3512-450a-9ff4-a504f4df3d0b
    user: admin
    operation: CREATE
    queue: training
    verdict: admit
    reason: Admitted
    replayed: {verdict: deny, reason: Impossible, queue: training}
  - time: '2026-12-25T17:31:38.011677Z'
    kind: Job
    namespace: default
    name: compressed
    uid: e6d9407d-4323-4f69-ab32-1affb858c965
    user: admin
    operation: CREATE
    queue: training
    verdict: admit
    reason: Admitted
    replayed: {verdict: deny, reason: Impossible, queue: training}
audit replay audit.jsonl --policy policies:
  status: 1
  output:
  - time: '2026-12-25T17:31:33.874212Z'
    kind: Job
    namespace: default
    name: done
    uid: d49c75a1-efd2-4778-9366-e0f3a169a99e
    user: admin
    operation: CREATE
    queue: team
    verdict: admit
    reason: Admitted
    replayed: {verdict: deny, reason: NoQueue, queue: null}
  - time: '2026-12-25T17:31:35.415041Z'
    kind: Pod
    namespace: default
    name: cuda
    uid: 17517e53-04bb-4868-ab21-4c7e929ec58f
    user: admin
    operation: CREATE
    queue: team
    verdict: admit
    reason: Admitted
    replayed: {verdict: deny, reason: NoQueue, queue: null}
  - time: '2026-12-25T17:31:35.808258Z'
    kind: Job
    namespace: default
    name: admitted
    uid: 01248063-bf94-4643-818c-3f0b636ec48b
    user: admin
    operation: CREATE
    queue: team
    verdict: admit
    reason: Admitted
    replayed: {verdict: deny, reason: NoQueue, queue: null}
  - time: '2026-12-25T17:31:36.184546Z'
    kind: Job
    namespace: default
    name: waiting
    uid: 789ca6a0-1f28-46f6-831e-5d94f5c44405
    user: admin
    operation: CREATE
    queue: patient
    verdict: wait
    reason: OverQuota
    replayed: {verdict: deny, reason: NoQueue, queue: null}
  - time: '2026-12-25T17:31:36.413403Z'
    kind: Pod
    namespace: default
    name: gated
    uid: 4615a997-a0a8-4bff-8a86-a7d22b6fb173
    user: admin
    operation: CREATE
    queue: patient
    verdict: wait
    reason: OverQuota
    replayed: {verdict: deny, reason: NoQueue, queue: null}
  - time: '2026-12-25T17:31:36.549831Z'
    kind: Job
    namespace: default
    name: suspended
    uid: 3138f956-8367-46d5-b90c-694043de4f28
    user: admin
    operation: CREATE
    queue: team
    verdict: skip
    reason: Suspended
    replayed: {verdict: deny, reason: NoQueue, queue: null}
  - time: '2026-12-25T17:31:37.082286Z'
    kind: Job
    namespace: default
    name: numa
    uid: 13f30c7d-dfb4-475d-96fa-95857e9d56eb
    user: admin
    operation: CREATE
    queue: aligned
    verdict: admit
    reason: Admitted
    replayed: {verdict: deny, reason: NoQueue, queue: null}
  - time: '2026-12-25T17:31:37.570158Z'
    kind: Job
    namespace: default
    name: ascend
    uid: 6dac37c2-3a5e-46b5-84bc-8fbc5731a9b4
    user: admin
    operation: CREATE
    queue: ascend
    verdict: admit
    reason: Admitted
    replayed: {verdict: deny, reason: NoQueue, queue: null}
  - time: '2026-12-25T17:31:37.862419Z'
    kind: Job
    namespace: default
    name: tier
    uid: 0234334f-3512-450a-9ff4-a504f4df3d0b
    user: admin
    operation: CREATE
    queue: training
    verdict: admit
    reason: Admitted
    replayed: {verdict: deny, reason: NoQueue, queue: null}
  - time: '2026-12-25T17:31:38.011677Z'
    kind: Job
    namespace: default
    name: compressed
    uid: e6d9407d-4323-4f69-ab32-1affb858c965
    user: admin
    operation: CREATE
    queue: training
    verdict: admit
    reason: Admitted
    replayed: {verdict: deny, reason: NoQueue, queue: null}
  - time: '2026-12-25T17:31:38.156762Z'
    kind: Job
    namespace: default
    name: volcano-queue
    uid: 6de8d47d-0a0d-4060-ad15-d9f2b9de6805
    user: admin
    operation: CREATE
    queue: training
    verdict: admit
    reason: Admitted
    replayed: {verdict: deny, reason: NoQueue, queue: null}
  - time: '2026-12-25T17:31:38.308051Z'
    kind: Job
    namespace: default
    name: moved
    uid: f722aaaf-ec5c-423f-ada6-9acb22e8430f
    user: admin
    operation: CREATE
    queue: repair
    verdict: admit
    reason: Admitted
    replayed: {verdict: deny, reason: NoQueue, queue: null}
  - time: '2026-12-25T17:31:39.506118Z'
    kind: Job
    namespace: default
    name: replanned
    uid: f4914cb0-de93-4eb1-b664-05ad516e5ef5
    user: admin
    operation: CREATE
    queue: repair
    verdict: admit
    reason: Admitted
    replayed: {verdict: deny, reason: NoQueue, queue: null}
queues --policy policies --cluster examples/cluster:
  status: 0
  output:
  - queue: research
    cohort: lab
    stopped: false
    waiting: 0
    line: []
    quotas:
    - {flavor: h100, resource: nvidia.com/gpu, used: '0', nominal: '12', borrowed: '0', limit: '20', available: '20'}
    - {flavor: a100, resource: nvidia.com/gpu, used: '0', nominal: '8', borrowed: '0', limit: '8', available: '8'}
  - queue: speech
    cohort: lab
    stopped: false
    waiting: 0
    line: []
    quotas:
    - {flavor: h100, resource: nvidia.com/gpu, used: '0', nominal: '20', borrowed: '0', limit: '32', available: '32'}
    - {flavor: h100, resource: cpu, used: '0', nominal: '320', borrowed: '0', limit: '320', available: '320'}
    - {flavor: h100, resource: pods, used: '0', nominal: '40', borrowed: '0', limit: '40', available: '40'}
queues --policy examples/volcano/policy --cluster examples/cluster:
  status: 0
  output:
  - queue: serving
    cohort: root
    stopped: false
    waiting: 0
    line: []
    quotas:
    - {flavor: '*', resource: nvidia.com/gpu, used: '0', nominal: '16', borrowed: '0', limit: null, available: null}
  - queue: training
    cohort: root
    stopped: false
    waiting: 0
    line: []
    quotas:
    - {flavor: '*', resource: nvidia.com/gpu, used: '0', nominal: '16', borrowed: '0', limit: '32', available: '32'}
check -f examples/one-host-job.yaml examples/rack-job.yaml --policy policies --cluster examples/cluster:
  status: 1
  output:
  - schemaVersion: 1
    kind: Job
    namespace: default
    name: too-big
    verdict: deny
    reason: Impossible
    queue: research
    charge: {}
    podSets:
    - name: main
      count: 3
      flavor: null
      nodes: {}
      requests: {cpu: '8', memory: 32Gi, nvidia.com/gpu: '4'}
    mode: Enforce
    enforced: true
  - schemaVersion: 1
    kind: Job
    namespace: default
    name: train
    verdict: admit
    reason: Admitted
    queue: research
    charge: {nvidia.com/gpu: '12'}
    podSets:
    - name: main
      count: 3
      flavor: h100
      nodes: {h100-1: 2, h100-2: 1}
      requests: {cpu: '8', memory: 32Gi, nvidia.com/gpu: '4'}
    mode: Enforce
    enforced: true
check -f examples/volcano/jobs.yaml --policy examples/volcano/policy --cluster examples/cluster:
  status: 0
  output:
  - schemaVersion: 1
    kind: Job
    namespace: default
    name: pretrain
    verdict: admit
    reason: Admitted
    queue: training
    charge: {nvidia.com/gpu: '16'}
    podSets:
    - name: master
      count: 1
      flavor: h100
      nodes: {h100-2: 1}
      requests: {nvidia.com/gpu: '4'}
    - name: worker
      count: 3
      flavor: h100
      nodes: {h100-1: 2, h100-2: 1}
      requests: {nvidia.com/gpu: '4'}
    mode: Enforce
    enforced: true
  - schemaVersion: 1
    kind: Job
    namespace: default
    name: sweep
    verdict: wait
    reason: NoRoom
    queue: training
    charge: {}
    podSets:
    - name: main
      count: 2
      flavor: null
      nodes: {}
      requests: {nvidia.com/gpu: '4'}
    mode: Enforce
    enforced: true
check -f examples/ascend/jobs.yaml --policy examples/ascend/policy --cluster examples/ascend/cluster.yaml:
  status: 1
  output:
  - schemaVersion: 1
    kind: Pod
    namespace: default
    name: three
    verdict: deny
    reason: Invalid
    queue: default
    charge: {}
    podSets:
    - name: main
      count: 1
      flavor: null
      nodes: {}
      requests: {huawei.com/Ascend910: '3'}
    mode: Enforce
    enforced: true
  - schemaVersion: 1
    kind: Job
    namespace: default
    name: pretrain
    verdict: admit
    reason: Admitted
    queue: default
    charge: {huawei.com/Ascend910: '24'}
    podSets:
    - name: worker
      count: 3
      flavor: atlas-800
      nodes: {atlas-3: 1, atlas-4: 1, atlas-5: 1}
      requests: {huawei.com/Ascend910: '8'}
    mode: Enforce
    enforced: true
check -f examples/cuda/pods.yaml --policy examples/cuda/policy --cluster examples/cuda/cluster.yaml:
  status: 1
  output:
  - schemaVersion: 1
    kind: Pod
    namespace: default
    name: legacy
    verdict: deny
    reason: Impossible
    queue: lab
    charge: {}
    podSets:
    - name: main
      count: 1
      flavor: null
      nodes: {}
      requests: {nvidia.com/gpu: '1'}
    mode: Enforce
    enforced: true
  - schemaVersion: 1
    kind: Pod
    namespace: default
    name: declared
    verdict: admit
    reason: Admitted
    queue: lab
    charge: {nvidia.com/gpu: '2'}
    podSets:
    - name: main
      count: 1
      flavor: any-gpu
      nodes: {p40: 1}
      requests: {nvidia.com/gpu: '2'}
    mode: Enforce
    enforced: true
  - schemaVersion: 1
    kind: Pod
    namespace: default
    name: tagged
    verdict: admit
    reason: Admitted
    queue: lab
    charge: {nvidia.com/gpu: '2'}
    podSets:
    - name: main
      count: 1
      flavor: any-gpu
      nodes: {a100: 1}
      requests: {nvidia.com/gpu: '2'}
    mode: Enforce
    enforced: true
