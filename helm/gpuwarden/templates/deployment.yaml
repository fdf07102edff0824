{{- $certificates := .Values.certificates }}
{{- $audit := .Values.auditLog }}
apiVersion: apps/v1
kind: Deployment
metadata:
  name: gpuwarden
  {{- include "gpuwarden.metadata" . | nindent 2 }}
spec:
  replicas: {{ .Values.replicas }}
  strategy:
    # A release that never gets ready takes no replica away.
    rollingUpdate: {maxUnavailable: 0, maxSurge: 1}
  selector:
    matchLabels:
      {{- include "gpuwarden.selector" . | nindent 6 }}
  template:
    metadata:
      labels:
        {{- merge (include "gpuwarden.selector" . | fromYaml) (.Values.podLabels | default dict) | toYaml | nindent 8 }}
      {{- with .Values.podAnnotations }}
      annotations:
        {{- toYaml . | nindent 8 }}
      {{- end }}
    spec:
      serviceAccountName: gpuwarden
      priorityClassName: {{ .Values.priorityClassName | default "gpuwarden" | quote }}
      # The drain, then the longest that a review may take.
      terminationGracePeriodSeconds: {{ add .Values.drainSeconds 25 }}
      enableServiceLinks: false
      securityContext:
        {{- toYaml .Values.podSecurityContext | nindent 8 }}
      {{- with .Values.image.pullSecrets }}
      imagePullSecrets:
        {{- range . }}
        - name: {{ quote . }}
        {{- end }}
      {{- end }}
      {{- range $field := list "nodeSelector" "tolerations" "affinity" "topologySpreadConstraints" }}
      {{- with get $.Values $field }}
      {{ $field }}:
        {{- toYaml . | nindent 8 }}
      {{- end }}
      {{- end }}
      {{- if not .Values.topologySpreadConstraints }}
      topologySpreadConstraints:
        {{- range list "kubernetes.io/hostname" "topology.kubernetes.io/zone" }}
        - topologyKey: {{ . }}
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          matchLabelKeys: [pod-template-hash]
          labelSelector:
            matchLabels:
              {{- include "gpuwarden.selector" $ | nindent 14 }}
        {{- end }}
      {{- end }}
      containers:
        - name: gpuwarden
          {{- with .Values.image }}
          image: "{{ .repository }}{{ if .digest }}@{{ .digest }}{{ else }}:{{ include "gpuwarden.tag" $ }}{{ end }}"
          imagePullPolicy: {{ .pullPolicy }}
          {{- end }}
          command: [gpuwarden, serve]
          args:
            - --policy=/etc/gpuwarden/policy
            - --cert-dir=/etc/gpuwarden/certs
            - --namespace={{ .Release.Namespace }}
            - --listen=$(POD_IP):{{ .Values.port }}
            - --drain-seconds={{ .Values.drainSeconds }}
            {{- if eq $certificates.source "self" }}
            - --cert-secret=gpuwarden-keyring
            - --cert-host={{ include "gpuwarden.host" . }}
            - --cert-lifetime={{ $certificates.lifetime }}
            {{- end }}
            {{- if .Values.clientAuth.caBundle }}
            - --client-ca=/etc/gpuwarden/client-ca/client-ca.crt
            {{- end }}
            {{- range .Values.clientAuth.names }}
            - {{ print "--client-name=" . | quote }}
            {{- end }}
            {{- if $audit.persistence.enabled }}
            - --audit-log=/var/log/gpuwarden/$(POD_NAME).jsonl
            - --audit-max-mb={{ $audit.maxMegabytes | int }}
            - --audit-keep-days={{ $audit.keepDays | default 400 | int }}
            {{- /* The size of an existing claim is not known. */}}
            {{- if or $audit.totalMegabytes (not $audit.persistence.existingClaim) }}
            - --audit-total-mb={{ or $audit.totalMegabytes (include "gpuwarden.auditMegabytes" .) | int }}
            {{- end }}
            {{- with $audit.keep }}
            - --audit-keep={{ int . }}
            {{- end }}
            {{- end }}
            {{- range .Values.extraArgs }}
            - {{ quote . }}
            {{- end }}
          env:
            - name: POD_IP
              valueFrom:
                fieldRef: {fieldPath: status.podIP}
            - name: POD_NAME
              valueFrom:
                fieldRef: {fieldPath: metadata.name}
            - {name: TMPDIR, value: /tmp}
            {{- with .Values.extraEnv }}
            {{- toYaml . | nindent 12 }}
            {{- end }}
          ports:
            - {name: https, containerPort: {{ .Values.port }}}
          startupProbe:
            httpGet: {scheme: HTTPS, port: https, path: /healthz}
            periodSeconds: 2
            timeoutSeconds: 2
            failureThreshold: 60
          readinessProbe:
            httpGet: {scheme: HTTPS, port: https, path: /readyz}
            periodSeconds: 2
            timeoutSeconds: 3
          livenessProbe:
            httpGet: {scheme: HTTPS, port: https, path: /healthz}
            timeoutSeconds: 5
            failureThreshold: 6
          resources:
            {{- toYaml .Values.resources | nindent 12 }}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
          terminationMessagePolicy: FallbackToLogsOnError
          volumeMounts:
            - {name: policy, mountPath: /etc/gpuwarden/policy, readOnly: true}
            - {name: certs, mountPath: /etc/gpuwarden/certs{{ if ne $certificates.source "self" }}, readOnly: true{{ end }}}
            - {name: tmp, mountPath: /tmp}
            {{- if .Values.clientAuth.caBundle }}
            - {name: client-ca, mountPath: /etc/gpuwarden/client-ca, readOnly: true}
            {{- end }}
            {{- if $audit.persistence.enabled }}
            - {name: audit, mountPath: /var/log/gpuwarden}
            {{- end }}
      volumes:
        - name: policy
          configMap:
            name: {{ .Values.policy.existingConfigMap | default "gpuwarden-chart-policy" | quote }}
        - name: certs
          {{- if eq $certificates.source "self" }}
          emptyDir: {medium: Memory, sizeLimit: 1Mi}
          {{- else if eq $certificates.source "certManager" }}
          secret: {secretName: gpuwarden-tls, defaultMode: 0400}
          {{- else }}
          # The replicas trust each other by the same CAs as the API server trusts them.
          projected:
            defaultMode: 0400
            sources:
              - secret:
                  name: {{ quote $certificates.secretName }}
                  items:
                    - {key: tls.crt, path: tls.crt}
                    - {key: tls.key, path: tls.key}
              - configMap:
                  name: gpuwarden-trust
                  items:
                    - {key: ca.crt, path: ca.crt}
          {{- end }}
        - name: tmp
          emptyDir: {medium: Memory, sizeLimit: 16Mi}
        {{- if .Values.clientAuth.caBundle }}
        - name: client-ca
          configMap: {name: gpuwarden-trust}
        {{- end }}
        {{- if $audit.persistence.enabled }}
        - name: audit
          persistentVolumeClaim:
            claimName: {{ $audit.persistence.existingClaim | default "gpuwarden-audit" | quote }}
        {{- end }}
