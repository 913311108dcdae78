serviceAccountName: gpunode-operand
automountServiceAccountToken: false
terminationGracePeriodSeconds: 1
resourceClaims:
  - {name: gpu, resourceClaimTemplateName: gpunode-claim-check}
initContainers:
  # This container has no privileges and no RuntimeClass. It gets the driver and one device only through its claim.
  - name: validate
    image: "{{image}}"
    command: [sh, -c, "{{validate.sh}}"]
    env:
      - {name: NVIDIA_VISIBLE_DEVICES, value: void}
    resources:
      claims:
        - {name: gpu}
    terminationMessagePolicy: FallbackToLogsOnError
    securityContext:
      allowPrivilegeEscalation: false
      capabilities: {drop: [ALL]}
containers:
  # This container keeps the pod running until the agent has read the result. It opens no GPU.
  - name: claim-check
    image: "{{image}}"
    command: [sh, -c, "trap 'exit 0' TERM; while :; do sleep 86400 & wait; done"]
    env:
      - {name: NVIDIA_VISIBLE_DEVICES, value: void}
    securityContext:
      allowPrivilegeEscalation: false
      capabilities: {drop: [ALL]}
volumes: []
