{{- define "gpuwarden.selector" -}}
app.kubernetes.io/name: gpuwarden
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end }}

{{- define "gpuwarden.labels" -}}
{{ include "gpuwarden.selector" . }}
app.kubernetes.io/version: {{ .Chart.AppVersion | quote }}
app.kubernetes.io/managed-by: {{ .Release.Service }}
helm.sh/chart: {{ printf "%s-%s" .Chart.Name .Chart.Version | replace "+" "_" }}
{{- end }}

{{/* The namespace and labels of a namespaced object. More labels may follow it. */}}
{{- define "gpuwarden.metadata" -}}
namespace: {{ .Release.Namespace | quote }}
labels:
  {{- include "gpuwarden.labels" . | nindent 2 }}
{{- end }}

{{- define "gpuwarden.host" -}}
gpuwarden.{{ .Release.Namespace }}.svc
{{- end }}

{{/* Takes PEM text. Only its certificates come out, in case the file held a key too. */}}
{{- define "gpuwarden.certificatesIn" -}}
{{ range regexFindAll "-----BEGIN CERTIFICATE-----[^-]+-----END CERTIFICATE-----" (replace "\r" "" .) -1 -}}
{{ . }}
{{ end -}}
{{- end }}

{{/* The policy files that the chart itself keeps, as JSON. */}}
{{- define "gpuwarden.policyFiles" -}}
{{- $files := dict }}
{{- range $name, $text := .Values.policy.files }}
  {{- $file := ternary $name (print $name ".yaml") (regexMatch "(?i)[.](ya?ml|json)$" $name) }}
  {{- if hasKey $files $file }}
    {{- fail (printf "policy.files names %s twice" $file) }}
  {{- end }}
  {{- $_ := set $files $file $text }}
{{- end }}
{{- $files | default (dict "audit-policy.yaml" (.Files.Get "files/audit-policy.yaml")) | toJson }}
{{- end }}

{{/*
The AdmissionPolicy's spec, as JSON; empty without one. The registration is scoped by it, so that it is right before
the first replica is up and an upgrade does not undo what the replicas keep current. Where it cannot be read, as with
an existing ConfigMap under `helm template`, the defaults stand until a replica mends them.
*/}}
{{- define "gpuwarden.settings" -}}
{{- $files := include "gpuwarden.policyFiles" . | fromJson }}
{{- with .Values.policy.existingConfigMap }}
  {{- $files = (lookup "v1" "ConfigMap" $.Release.Namespace .).data | default dict }}
{{- end }}
{{- $settings := dict }}
{{- range $name, $text := $files }}
  {{- if regexMatch "(?i)^[^.].*[.](ya?ml|json)$" $name }}
    {{- range regexSplit "(?m)^---" (replace "\ufeff" "" $text) -1 }}
      {{- $document := fromYaml . | default dict }}
      {{- /* JSON may come in forms that gpuwarden reads and Helm does not. */}}
      {{- if and (contains "converting YAML" (toString $document.Error)) (contains "AdmissionPolicy" .) (not (regexMatch "^\\s*[[{]" .)) }}
        {{- fail (printf "the AdmissionPolicy in %s is not valid YAML; run `gpuwarden policy lint`" $name) }}
      {{- end }}
      {{- range ternary $document.items (list $document) (kindIs "slice" $document.items) }}
        {{- if and (kindIs "map" .) (eq (toString .kind) "AdmissionPolicy") (kindIs "map" .spec) }}
          {{- $settings = .spec }}
        {{- end }}
      {{- end }}
    {{- end }}
  {{- end }}
{{- end }}
{{- toJson $settings }}
{{- end }}

{{/* Takes settings, defaults, a field's name and the pattern of its items. Gives the list, as JSON. */}}
{{- define "gpuwarden.setting" -}}
{{- $items := get .settings .field }}
{{- if or (not (hasKey .settings .field)) (kindIs "invalid" $items) }}
  {{- $items = get .defaults .field }}
{{- else if not (kindIs "slice" $items) }}
  {{- fail (printf "the AdmissionPolicy's spec.%s is not a list; run `gpuwarden policy lint`" .field) }}
{{- end }}
{{- range $items }}
  {{- if not (regexMatch $.pattern (toString .)) }}
    {{- fail (printf "the AdmissionPolicy's spec.%s cannot hold %q; run `gpuwarden policy lint`" $.field (toString .)) }}
  {{- end }}
{{- end }}
{{- toStrings $items | toJson }}
{{- end }}

{{/* A values file's numbers arrive as floats, which would print a tag like 20261225 with an exponent. */}}
{{- define "gpuwarden.tag" -}}
{{- $tag := .Values.image.tag | default .Chart.AppVersion }}
{{- if kindIs "string" $tag }}{{ $tag }}{{ else }}{{ int64 $tag }}{{ end }}
{{- end }}

{{/* 80% of the audit volume. */}}
{{- define "gpuwarden.auditMegabytes" -}}
{{- $size := .Values.auditLog.persistence.size }}
{{- $units := dict "" 0.000001 "k" 0.001 "Ki" 0.001 "M" 1 "Mi" 1.048 "G" 1000 "Gi" 1073 "T" 1000000 "Ti" 1099511 }}
{{- $unit := get $units (regexReplaceAll "^[0-9.]+" $size "") }}
{{- if not $unit }}
  {{- fail "write auditLog.persistence.size in M, Mi, G, Gi, T or Ti, or set auditLog.totalMegabytes" }}
{{- end }}
{{- mulf (regexFind "^[0-9.]+" $size) $unit 0.8 | int | max 1 }}
{{- end }}
