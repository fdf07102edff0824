{{- if .Values.registration.enabled }}
{{- $generated := .Files.Get "files/generated.yaml" | fromYaml }}
{{- $policy := dict "settings" (include "gpuwarden.settings" . | fromJson) "defaults" $generated.defaults }}
{{- $accelerators := include "gpuwarden.setting" (merge (dict "field" "accelerators" "pattern" "^[-a-z0-9.*]+/[-A-Za-z0-9_.*]+$") $policy) | fromJsonArray }}
{{- $exempt := include "gpuwarden.setting" (merge (dict "field" "exemptNamespaces" "pattern" "^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$") $policy) | fromJsonArray }}
{{- $exempt = append $exempt .Release.Namespace | uniq | sortAlpha }}
{{- $pattern := join "|" $accelerators | replace "." "[.]" | replace "*" ".*" }}
{{- range $phase, $configuration := $generated.configurations }}
{{- $webhook := toJson $configuration.webhook | replace "__ACCELERATORS__" $pattern | replace "[\"__EXEMPT__\"]" (toJson $exempt) | fromJson }}
{{- if and (eq $phase "validate") (eq (toString $policy.settings.deviceClaims) "Count") }}
{{- $_ := set $webhook "rules" (append $webhook.rules $generated.allocationsRule) }}
{{- end }}
---
apiVersion: admissionregistration.k8s.io/v1
kind: {{ $configuration.kind }}
metadata:
  name: gpuwarden
  labels:
    {{- include "gpuwarden.labels" $ | nindent 4 }}
  annotations:
    {{- /* AKS would add to the namespaceSelector and own it, which fails an upgrade that applies on the server. */}}
    admissions.enforcer/disabled: "true"
    {{- if eq $.Values.certificates.source "certManager" }}
    cert-manager.io/inject-ca-from: {{ $.Release.Namespace }}/gpuwarden
    {{- end }}
webhooks:
  - clientConfig:
      service:
        namespace: {{ $.Release.Namespace | quote }}
        name: gpuwarden
        port: {{ $.Values.port }}
        path: /{{ $phase }}
      {{- /* Otherwise the chart leaves the field out, so that no upgrade or sync resets it. */}}
      {{- if eq $.Values.certificates.source "secret" }}
      caBundle: {{ include "gpuwarden.certificatesIn" $.Values.certificates.caBundle | b64enc }}
      {{- end }}
    failurePolicy: {{ $.Values.registration.failurePolicy }}
    {{- toYaml $webhook | nindent 4 }}
{{- end }}
{{- end }}
