# Admitted: both tasks in one rack.
apiVersion: batch.volcano.sh/v1alpha1
kind: Job
metadata:
  name: pretrain
spec:
  queue: training
  networkTopology: {mode: hard, highestTierAllowed: 1}
  tasks:
    - name: master
      replicas: 1
      template: &pod
        spec:
          containers:
            - name: main
              image: busybox
              resources:
                limits: {nvidia.com/gpu: 4}
    - name: worker
      replicas: 3
      template: *pod
---
# Waits: starting it would use GPUs that the serving queue is guaranteed.
apiVersion: batch/v1
kind: Job
metadata:
  name: sweep
  annotations:
    scheduling.volcano.sh/queue-name: training
spec:
  completions: 2
  parallelism: 2
  template:
    spec:
      restartPolicy: Never
      containers:
        - name: main
          image: busybox
          resources:
            limits: {nvidia.com/gpu: 4}
