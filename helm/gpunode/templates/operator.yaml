{{- $operator := .Values.operator -}}
apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "gpunode.metadata" (list . "gpunode-operator") | nindent 2 }}
spec:
  replicas: {{ $operator.replicas }}
  selector:
    matchLabels:
      app.kubernetes.io/name: gpunode-operator
  template:
    metadata:
      labels:
        app.kubernetes.io/name: gpunode-operator
        app.kubernetes.io/part-of: gpunode
      {{- with $operator.podAnnotations }}
      annotations: {{ toJson . }}
      {{- end }}
    spec:
      serviceAccountName: gpunode-operator
      {{- with $operator.priorityClassName }}
      priorityClassName: {{ quote . }}
      {{- end }}
      {{- with .Values.image.pullSecrets }}
      imagePullSecrets:
        {{- range . }}
        - name: {{ quote . }}
        {{- end }}
      {{- end }}
      nodeSelector: {{ merge (dict) ($operator.nodeSelector | default dict) (dict "kubernetes.io/os" "linux") | toJson }}
      tolerations:
        # Only the operator removes these taints, so it must be able to start while every node has one.
        - {key: gpunode.dev/transition, operator: Exists}
        - {key: gpunode.dev/unhealthy, operator: Exists}
        {{- range $operator.tolerations }}
        - {{ toJson . }}
        {{- end }}
      {{- with $operator.affinity }}
      affinity: {{ toJson . }}
      {{- else }}
      affinity:
        podAntiAffinity:
          preferredDuringSchedulingIgnoredDuringExecution:
            - weight: 100
              podAffinityTerm:
                topologyKey: kubernetes.io/hostname
                labelSelector:
                  matchLabels:
                    app.kubernetes.io/name: gpunode-operator
      {{- end }}
      # The image's user is not root. Naming none here lets OpenShift assign its own.
      securityContext:
        runAsNonRoot: true
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: operator
          image: {{ include "gpunode.image" . | quote }}
          imagePullPolicy: {{ .Values.image.pullPolicy }}
          command: [gpunode-operator, run]
          args:
            - --namespace={{ .Release.Namespace }}
            - --health-address=:8081
            {{- if .Values.metrics.enabled }}
            - --metrics-address=:8080
            {{- end }}
            - --agent-image={{ include "gpunode.image" . }}
            - --agent-pull-policy={{ .Values.image.pullPolicy }}
            {{- range .Values.image.pullSecrets }}
            - --agent-pull-secret={{ . }}
            {{- end }}
            {{- with .Values.registry }}
            - --image-registry={{ . }}
            {{- end }}
            - {{ print "--agent-resources=" (.Values.agent.resources | default dict | toJson) | quote }}
            - {{ print "--agent-host-path=" .Values.agent.hostPath | quote }}
            {{- /* With --reuse-values, a release of an earlier chart has neither discovery nor fleet. */}}
            - --discovery={{ dig "enabled" true (.Values.discovery | default dict) }}
            {{- with (.Values.fleet | default dict).maxUnavailable }}
            - --fleet-max-unavailable={{ . }}
            {{- end }}
          env:
            - name: POD_NAME
              valueFrom:
                fieldRef: {fieldPath: metadata.name}
            # The operator passes these two on to the agents.
            - {name: GPUNODE_LOG_FORMAT, value: {{ .Values.logs.format }}}
            - {name: GPUNODE_LOG_LEVEL, value: {{ .Values.logs.level }}}
            {{- with $operator.javaOptions }}
            - name: GPUNODE_JAVA_OPTS
              value: {{ quote . }}
            {{- end }}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          resources: {{ $operator.resources | default dict | toJson }}
          ports:
            - {name: health, containerPort: 8081}
            {{- if .Values.metrics.enabled }}
            - {name: metrics, containerPort: 8080}
            {{- end }}
          startupProbe:
            httpGet: {path: /readyz, port: health}
            periodSeconds: 2
            failureThreshold: 150
          readinessProbe:
            httpGet: {path: /readyz, port: health}
            timeoutSeconds: 5
          # Patient, because a watch is also unhealthy while the API server is away, and a restart does not mend that.
          livenessProbe:
            httpGet: {path: /healthz, port: health}
            periodSeconds: 20
            timeoutSeconds: 5
            failureThreshold: 6
{{- if gt (int $operator.replicas) 1 }}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  {{- include "gpunode.metadata" (list . "gpunode-operator") | nindent 2 }}
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      app.kubernetes.io/name: gpunode-operator
{{- end }}
