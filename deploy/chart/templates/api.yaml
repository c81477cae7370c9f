{{- $api := dict "root" . "part" "api" -}}
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ .Release.Name }}-api
  labels: {{- include "deepcf.labels" $api | nindent 4 }}
spec:
  replicas: {{ .Values.api.replicas }}
  {{- include "deepcf.pod" $api | nindent 2 }}
          args: [deepcf, serve, --host, 0.0.0.0, --port, "8000"]
          ports:
            - {name: http, containerPort: 8000}
          # A new pod compiles its kernels and loads the model before it listens.
          startupProbe:
            httpGet: {path: /health/live, port: http}
            periodSeconds: 5
            failureThreshold: 120
          livenessProbe:
            httpGet: {path: /health/live, port: http}
            timeoutSeconds: 5
            failureThreshold: 6
          readinessProbe:
            httpGet: {path: /health/ready, port: http}
            periodSeconds: 5
            timeoutSeconds: 5
          # Requests go on arriving until the Service has dropped the pod.
          lifecycle:
            preStop:
              exec: {command: [sleep, "5"]}
---
apiVersion: v1
kind: Service
metadata:
  name: {{ .Release.Name }}-api
  labels: {{- include "deepcf.labels" $api | nindent 4 }}
spec:
  selector: {{- include "deepcf.labels" $api | nindent 4 }}
  ports:
    - {name: http, port: 8000, targetPort: http}
