# A Prometheus rule file, which the chart also wraps in a PrometheusRule. 'max by' drops the labels of the replica, so
# that a change of leader does not start a new alert.
groups:
  - name: gpunode
    rules:
      - alert: GpuNodeLongPause
        # While there is no leader, the last value is used, so that a restart of the operator does not reset the 30 minutes.
        expr: |
          max by (node, paused_by) (
            gpunode_node_paused_labels
            or (last_over_time(gpunode_node_paused_labels[10m]) unless on () gpunode_leader == 1)
          ) > 0
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: >-
            GPU software on {{ $labels.node }} is paused by
            {{ if eq $labels.paused_by "gpunode" }}gpunode{{ else }}another tool{{ end }}.
          description: "The operands that have a paused label cannot run. Run: kubectl gpunode why {{ $labels.node }}"
      - alert: GpuNodeAgentLost
        expr: max by (node, policy) (gpunode_node_waiting_seconds{reason="AgentLost"})
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.node }} has no gpunode agent."
          description: "The node's GPUs would not be configured again after a reboot. Run: kubectl gpunode why {{ $labels.node }}"
      - alert: GpuNodeRolloutHalted
        expr: max by (policy) (gpunode_policy_halted) == 1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: The rollout of policy {{ $labels.policy }} has halted.
          description: "The policy's revision has failed on too many nodes. Run: kubectl describe gpunodepolicy {{ $labels.policy }}"
      - alert: GpuNodeGpuMissing
        expr: max by (node, policy) (gpunode_node_gpu_missing) == 1
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: A GPU of {{ $labels.node }} is missing.
          description: "The GPU was removed or replaced, or has fallen off the bus. Run: kubectl gpunode why {{ $labels.node }}"
      - alert: GpuNodeGpuUnhealthy
        # The reason is left out of the result, so that each stage of a repair does not start the 15 minutes again.
        expr: max by (node, policy) (gpunode_node_unhealthy_seconds{reason=~"GpuUnhealthy|Repairing|RepairsHalted"})
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: A GPU of {{ $labels.node }} has a fault.
          description: "The fault has not been repaired. Run: kubectl gpunode health {{ $labels.node }}"
      - alert: GpuNodeNeedsService
        expr: max by (node, policy) (gpunode_node_unhealthy_seconds{reason="NeedsService"})
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: A GPU of {{ $labels.node }} needs service.
          description: "gpunode has no repair left to try. Run: kubectl gpunode health {{ $labels.node }}"
      - alert: GpuNodeRepairsHalted
        expr: max by (policy) (gpunode_policy_repairs_halted) == 1
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: Too many nodes of policy {{ $labels.policy }} have GPU faults.
          description: "No further node is quarantined or repaired. Look for a common cause. Run: kubectl gpunode health"
      - alert: GpuNodeHealthUnknown
        expr: max by (node, policy) (gpunode_node_unhealthy_seconds{reason="HostUnreadable"})
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: The agent on {{ $labels.node }} cannot read the kernel log.
          description: "It detects no Xid. Run: kubectl gpunode health {{ $labels.node }}"
      - alert: GpuNodeOperatorDown
        expr: absent(gpunode_leader == 1)
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: No gpunode operator is the leader, or Prometheus does not scrape it.
          description: >-
            Rollouts may have stopped, and the other gpunode alerts cannot fire.
            Run: kubectl get pods -A -l app.kubernetes.io/name=gpunode-operator
