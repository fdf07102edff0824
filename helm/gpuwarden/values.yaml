# A cluster has one gpuwarden, so the objects' names do not depend on the release's.

image:
  # No image is published: build the Dockerfile, push it, and name it here.
  repository: gpuwarden
  # Default: the chart's appVersion.
  tag: ""
  # Such as sha256:0123...; it wins over the tag.
  digest: ""
  pullPolicy: IfNotPresent
  # Names of Secrets.
  pullSecrets: []

# With neither of these, gpuwarden runs in Audit mode with no queues: it logs, and refuses nothing.
# A changed policy takes effect without a restart.
policy:
  # The text of each file, by name. `.yaml` is added to a name without an ending:
  #   --set-file policy.files.hardware=policies/hardware.yaml
  files: {}
  # Or a ConfigMap of yours in the release's namespace, with one key for each file.
  existingConfigMap: ""
  # The chart grants the rights for the policy's `kinds`. If it cannot read your ConfigMap, as under `helm template`,
  # repeat each here: {apiVersion: mindxdl.gitee.com/v1, plural: ascendjobs}
  kinds: []

registration:
  # False removes both webhook configurations and leaves the replicas running: the off switch, for GitOps.
  enabled: true
  # What happens to a GPU workload while no replica answers. Ignore lets it in unchecked, so use it in Audit mode only.
  failurePolicy: Fail

certificates:
  # self: the replicas make and renew a CA and a serving pair, in the Secret gpuwarden-keyring.
  # certManager: cert-manager does.
  # secret: you do.
  source: self
  # For self and certManager: how long a serving certificate lasts, in s, m or h.
  lifetime: 2160h
  # For certManager: an issuer of yours that fills ca.crt, such as {kind: ClusterIssuer, name: internal}.
  # Default: the chart makes a private CA.
  issuerRef: {}
  # For secret: it holds tls.crt and tls.key, for the name gpuwarden.<namespace>.svc.
  secretName: ""
  # For secret: the CAs to trust, as PEM. Use --set-file.
  caBundle: ""

# Take reviews from the API server alone. It must be set up to show a client certificate to webhooks.
clientAuth:
  # The CA of that certificate, as PEM.
  caBundle: ""
  # Its accepted common names. Default: any.
  names: []

# Records go to each pod's standard output, unless they are kept on a volume.
auditLog:
  persistence:
    enabled: false
    # Default: the chart makes the claim gpuwarden-audit, and uninstalling leaves it.
    existingClaim: ""
    storageClassName: ""
    # The replicas run on different nodes, and each writes a file of its own.
    accessModes: [ReadWriteMany]
    size: 10Gi
  # A file is rotated and gzipped daily, or at this size.
  maxMegabytes: 50
  # Older files are deleted, those of replaced pods too.
  keepDays: 400
  # So are the oldest, once all take more than this. Default: 80% of persistence.size; no limit on an existingClaim.
  totalMegabytes: 0
  # The most rotated files for each pod. Default: any number.
  keep: 0

# One decides, and the others stand by. More than two add safety, not speed.
replicas: 2
# Of the pods and of the Service. The control plane must be able to reach it.
port: 8443
# How long a stopping replica goes on answering, while the Service learns that it is leaving.
drainSeconds: 5
resources:
  requests: {cpu: 500m, memory: 512Mi}
  # A CPU limit would add its throttling to every GPU create.
  limits: {memory: 1Gi}

# Default: the chart makes the PriorityClass gpuwarden, with the highest value that is not reserved.
priorityClassName: ""
podDisruptionBudget:
  enabled: true
  maxUnavailable: 1
# Default: spread over nodes and zones where possible.
topologySpreadConstraints: []
nodeSelector:
  kubernetes.io/os: linux
tolerations: []
affinity: {}
podLabels: {}
podAnnotations: {}
# On OpenShift, set the three ids to null.
podSecurityContext:
  runAsNonRoot: true
  runAsUser: 65532
  runAsGroup: 65532
  fsGroup: 65532
  seccompProfile: {type: RuntimeDefault}
extraArgs: []
extraEnv: []

networkPolicy:
  enabled: false
  # NetworkPolicy peers, such as {ipBlock: {cidr: 10.0.0.0/28}}. Default: any address, on the ports below and above.
  apiServer: []
  apiServerPorts: [443, 6443]
  # Who else may connect, such as {namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: monitoring}}}.
  monitoring: []

monitoring:
  # These two need the Prometheus Operator. Its Prometheus may select them by label.
  serviceMonitor:
    enabled: false
    interval: 30s
    labels: {}
  alerts:
    enabled: false
    labels: {}
  # A ConfigMap for Grafana's dashboard sidecar.
  dashboard:
    enabled: false
    labels:
      grafana_dashboard: "1"
