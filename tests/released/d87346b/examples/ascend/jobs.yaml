# Refused: this server gives a pod 1, 2, 4 or 8 chips.
apiVersion: v1
kind: Pod
metadata:
  name: three
spec:
  containers:
    - name: main
      image: busybox
      resources:
        limits: {huawei.com/Ascend910: 3}
---
# Admitted under the one switch that holds all three pods.
apiVersion: batch.volcano.sh/v1alpha1
kind: Job
metadata:
  name: pretrain
  labels:
    tor-affinity: large-model-schema
spec:
  tasks:
    - name: worker
      replicas: 3
      template:
        spec:
          containers:
            - name: main
              image: busybox
              resources:
                limits: {huawei.com/Ascend910: 8}
