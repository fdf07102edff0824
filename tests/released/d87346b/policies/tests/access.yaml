apiVersion: gpuwarden.io/v1alpha1
kind: PolicyTest
metadata:
  name: access
spec:
  cluster: [../../examples/cluster]
  cases:
    - name: a namespace without a queue gets no GPU, and may run other work
      namespace: guests
      steps:
        - job: {gpus: 1}
          expect: {verdict: deny, reason: NoQueue}
        - job: {gpus: 0, limits: {cpu: 4}}
          expect: {verdict: skip, reason: NotGoverned}
    - name: the speech queue needs the namespace's team label
      namespace: speech
      objects:
        - {apiVersion: v1, kind: Namespace, metadata: {name: speech}}
      steps:
        - job: {gpus: 1}
          expect: {verdict: deny, reason: Forbidden}
    - name: the example jobs get the answers that their comments promise
      steps:
        - file: ../../examples/rack-job.yaml
          expect: {verdict: admit, nodes: {h100-1: 2, h100-2: 1}}
        - file: ../../examples/one-host-job.yaml
          expect: {verdict: deny, reason: Impossible}
