{{- $worker := dict "root" . "part" "worker" -}}
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ .Release.Name }}-worker
  labels: {{- include "deepcf.labels" $worker | nindent 4 }}
spec:
  replicas: 1
  strategy: {type: Recreate}  # a second pod might wait for the first one's GPU
  {{- include "deepcf.pod" $worker | nindent 2 }}
          args: [deepcf, worker]
          readinessProbe:
            exec: {command: [deepcf, models, list]}
            periodSeconds: 60
            timeoutSeconds: 30
