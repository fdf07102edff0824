# A kind that gpuwarden knows only from `kinds` in policy/atlas.yaml.
apiVersion: mindxdl.gitee.com/v1
kind: AscendJob
metadata:
  name: finetune
  labels: {framework: pytorch}
spec:
  replicaSpecs:
    Master:
      replicas: 1
      template: &pod
        spec:
          containers:
            - name: ascend
              image: busybox
              resources:
                limits: {huawei.com/Ascend910: 8}
    Worker:
      replicas: 2
      template: *pod
