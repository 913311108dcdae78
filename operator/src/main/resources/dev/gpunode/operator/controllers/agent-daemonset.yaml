# AgentDaemonSet fills in the namespace, image, pull settings, resources, host path and log settings.
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: gpunode-agent
  labels:
    app.kubernetes.io/name: gpunode-agent
    app.kubernetes.io/managed-by: gpunode-operator
spec:
  selector:
    matchLabels:
      app.kubernetes.io/name: gpunode-agent
  # Replacing an agent touches no device, and the operator already runs from the same image. With a lower limit, nodes that are
  # down would stop the update. The other nodes would then keep agents that cannot read what the new operator writes.
  updateStrategy:
    type: RollingUpdate
    rollingUpdate:
      maxUnavailable: 100%
  template:
    metadata:
      labels:
        app.kubernetes.io/name: gpunode-agent
    spec:
      serviceAccountName: gpunode-agent
      priorityClassName: system-node-critical
      # The agent must run whichever labels are paused and whichever taints the node has.
      nodeSelector:
        gpunode.dev/agent: "true"
      tolerations:
        - operator: Exists
      # The agent must see which processes hold a GPU. A blocked write must also stay outside the pod's PID namespace.
      hostPID: true
      terminationGracePeriodSeconds: 10
      containers:
        - name: agent
          command: [gpunode-agent, run, --node=$(NODE_NAME), --host-root=/host, "--health-address=:8081"]
          env:
            - name: NODE_NAME
              valueFrom:
                fieldRef:
                  fieldPath: spec.nodeName
          securityContext:
            privileged: true
            runAsUser: 0
            readOnlyRootFilesystem: true
          ports:
            - name: health
              containerPort: 8081
          startupProbe:
            httpGet: {path: /readyz, port: health}
            periodSeconds: 2
            failureThreshold: 90
          readinessProbe:
            httpGet: {path: /readyz, port: health}
            timeoutSeconds: 5
          livenessProbe:
            httpGet: {path: /healthz, port: health}
            periodSeconds: 20
            timeoutSeconds: 5
          volumeMounts:
            - name: host
              mountPath: /host
              mountPropagation: HostToContainer
      volumes:
        - name: host
          hostPath:
            type: Directory
