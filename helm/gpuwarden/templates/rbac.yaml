apiVersion: v1
kind: ServiceAccount
metadata:
  name: gpuwarden
  {{- include "gpuwarden.metadata" . | nindent 2 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: gpuwarden
  labels:
    {{- include "gpuwarden.labels" . | nindent 4 }}
rules:
  {{- (.Files.Get "files/generated.yaml" | fromYaml).clusterRules | toYaml | nindent 2 }}
  {{- $described := (include "gpuwarden.settings" . | fromJson).kinds | default list }}
  {{- if not (kindIs "slice" $described) }}
    {{- fail "the AdmissionPolicy's spec.kinds is not a list; run `gpuwarden policy lint`" }}
  {{- end }}
  {{- range concat $described .Values.policy.kinds }}
    {{- $resource := ternary . dict (kindIs "map" .) }}
    {{- if not (regexMatch "^[-a-z0-9]+([.][-a-z0-9]+)+/[a-z0-9]+ [-a-z0-9.]+$" (printf "%v %v" $resource.apiVersion $resource.plural)) }}
      {{- fail "each of `kinds` needs the apiVersion and the plural of a custom resource; run `gpuwarden policy lint`" }}
    {{- end }}
  - apiGroups: [{{ dir .apiVersion | quote }}]
    resources: [{{ .plural | quote }}]
    verbs: [get, list, watch, patch]
  {{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: gpuwarden
  {{- include "gpuwarden.metadata" . | nindent 2 }}
rules:
  # A POST has no name yet when it is authorized.
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [create]
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    resourceNames: [gpuwarden]
    verbs: [get, update]
  - apiGroups: [""]
    resources: [configmaps]
    resourceNames: [gpuwarden-policy-in-force]
    verbs: [create, patch]
  {{- if eq .Values.certificates.source "self" }}
  - apiGroups: [""]
    resources: [secrets]
    resourceNames: [gpuwarden-keyring]
    verbs: [get, create, patch]
  {{- end }}
{{- range list "ClusterRole" "Role" }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ . }}Binding
metadata:
  name: gpuwarden
  {{- if eq . "Role" }}
  namespace: {{ $.Release.Namespace | quote }}
  {{- end }}
  labels:
    {{- include "gpuwarden.labels" $ | nindent 4 }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: {{ . }}
  name: gpuwarden
subjects:
  - kind: ServiceAccount
    namespace: {{ $.Release.Namespace | quote }}
    name: gpuwarden
{{- end }}
