# Refused: no host has 12 GPUs.
apiVersion: batch/v1
kind: Job
metadata:
  name: too-big
  labels:
    kueue.x-k8s.io/queue-name: research
spec:
  completionMode: Indexed
  completions: 3
  parallelism: 3
  template:
    metadata:
      annotations:
        kueue.x-k8s.io/podset-required-topology: kubernetes.io/hostname
    spec:
      restartPolicy: Never
      nodeSelector:
        example.com/gpu: h100
      containers:
        - name: main
          image: busybox
          command: [sleep, "3600"]
          resources:
            limits: {cpu: "8", memory: 32Gi, nvidia.com/gpu: 4}
