{{/* Each of these takes a dict of `root`, and of `part`, which is api or worker. */}}

{{- define "deepcf.labels" -}}
app.kubernetes.io/name: deepcf
app.kubernetes.io/instance: {{ .root.Release.Name | quote }}
app.kubernetes.io/component: {{ .part }}
{{- end }}

{{/* A Deployment's selector and pod. It ends within the container, so that more can follow. */}}
{{- define "deepcf.pod" -}}
{{- $values := .root.Values -}}
{{- $own := get $values .part -}}
{{- $secret := required "Set `secret` to the name of a Secret; see values.yaml." $values.secret -}}
{{- $settings := deepCopy $values.settings -}}
{{- $resources := deepCopy $own.resources -}}
{{- if $own.gpu -}}
{{- $_ := required "A GPU needs `worker.image`, built with TORCH=cu130." $own.image -}}
{{- $_ = set $settings "DEEPCF_DEVICE" "cuda" -}}
{{- $resources = merge $resources (dict "limits" (dict "nvidia.com/gpu" 1)) -}}
{{- end -}}
selector:
  matchLabels: {{- include "deepcf.labels" . | nindent 4 }}
template:
  metadata:
    labels: {{- include "deepcf.labels" . | nindent 6 }}
  spec:
    enableServiceLinks: false
    automountServiceAccountToken: false
    serviceAccountName: {{ $values.serviceAccountName | quote }}
    imagePullSecrets: {{ toJson $values.imagePullSecrets }}
    nodeSelector: {{ toJson $own.nodeSelector }}
    tolerations: {{ toJson $own.tolerations }}
    securityContext:
      runAsNonRoot: true
      fsGroup: 1000
      seccompProfile: {type: RuntimeDefault}
    volumes:
      - {name: home, emptyDir: {}}
    containers:
      - name: {{ .part }}
        image: {{ $own.image | default $values.image | required "Set `image`; see values.yaml." | quote }}
        resources: {{ toJson $resources }}
        securityContext:
          readOnlyRootFilesystem: true
          allowPrivilegeEscalation: false
          capabilities: {drop: [ALL]}
        volumeMounts:
          - {name: home, mountPath: /data}
        envFrom:
          - secretRef: {name: {{ quote $secret }}}
        env:
          {{- /* Named, so that no pod starts without them and keeps data on its own disk. */}}
          {{- range list "DEEPCF_API_KEY" "DEEPCF_DATABASE_URL" "DEEPCF_CHECKPOINT_URL" }}
          {{- if hasKey $settings . }}{{ fail (printf "Put %s in the Secret, not in `settings`." .) }}{{ end }}
          - name: {{ . }}
            valueFrom:
              secretKeyRef: {name: {{ quote $secret }}, key: {{ . }}}
          {{- end }}
          {{- range $name, $value := $settings }}
          - name: {{ quote $name }}
            value: {{ kindIs "string" $value | ternary $value (toJson $value) | quote }}
          {{- end }}
{{- end }}
