# For 'promtool test rules'. Each step of a series is one minute.
rule_files: [../../../../../helm/gpunode/files/alerts.yaml]
tests:
  - name: only a pause that lasts fires, whoever made it
    interval: 1m
    input_series:
      - {series: 'gpunode_leader{pod="a"}', values: 1x60}
      - {series: 'gpunode_node_paused_labels{pod="a",node="stuck",paused_by="gpunode"}', values: 3x40 stale}
      - {series: 'gpunode_node_paused_labels{pod="a",node="orphan",paused_by="other"}', values: 1x40 stale}
      - {series: 'gpunode_node_paused_labels{pod="a",node="twice",paused_by="gpunode"}', values: 3x20 stale 3x20 stale}
    alert_rule_test:
      - {alertname: GpuNodeLongPause, eval_time: 29m, exp_alerts: []}
      - alertname: GpuNodeLongPause
        eval_time: 31m
        exp_alerts:
          - &stuck
            exp_labels: {severity: warning, node: stuck, paused_by: gpunode}
            exp_annotations:
              summary: GPU software on stuck is paused by gpunode.
              description: "The operands that have a paused label cannot run. Run: kubectl gpunode why stuck"
          - exp_labels: {severity: warning, node: orphan, paused_by: other}
            exp_annotations:
              summary: GPU software on orphan is paused by another tool.
              description: "The operands that have a paused label cannot run. Run: kubectl gpunode why orphan"
      - {alertname: GpuNodeLongPause, eval_time: 42m, exp_alerts: []}

  - name: a change of leader does not reset a pause, and is no outage
    interval: 1m
    input_series:
      - {series: 'gpunode_leader{pod="a"}', values: 1x20 stale}
      - {series: 'gpunode_leader{pod="b"}', values: 0x23 1x20}
      - {series: 'gpunode_node_paused_labels{pod="a",node="stuck",paused_by="gpunode"}', values: 3x20 stale}
      - {series: 'gpunode_node_paused_labels{pod="b",node="stuck",paused_by="gpunode"}', values: _x24 3x20}
    alert_rule_test:
      - {alertname: GpuNodeLongPause, eval_time: 31m, exp_alerts: [*stuck]}
      - {alertname: GpuNodeOperatorDown, eval_time: 23m, exp_alerts: []}
      - {alertname: GpuNodeOperatorDown, eval_time: 27m, exp_alerts: []}

  - name: a lost agent, a halted rollout and a missing GPU fire after five minutes, and clear
    interval: 1m
    input_series:
      - {series: 'gpunode_node_waiting_seconds{node="lost",policy="vms",reason="AgentLost"}', values: 0+60x10 stale}
      - {series: 'gpunode_node_waiting_seconds{node="queued",policy="vms",reason="WaitingForBudget"}', values: 0+60x20}
      - {series: 'gpunode_policy_halted{policy="vms"}', values: 1x10 0x10}
      - {series: 'gpunode_policy_halted{policy="pods"}', values: 0x20}
      - {series: 'gpunode_node_gpu_missing{node="burnt",policy="vms"}', values: 1x10 stale}
    alert_rule_test:
      - {alertname: GpuNodeAgentLost, eval_time: 4m, exp_alerts: []}
      - {alertname: GpuNodeRolloutHalted, eval_time: 4m, exp_alerts: []}
      - {alertname: GpuNodeGpuMissing, eval_time: 4m, exp_alerts: []}
      - alertname: GpuNodeAgentLost
        eval_time: 6m
        exp_alerts:
          - exp_labels: {severity: warning, node: lost, policy: vms}
            exp_annotations:
              summary: lost has no gpunode agent.
              description: "The node's GPUs would not be configured again after a reboot. Run: kubectl gpunode why lost"
      - alertname: GpuNodeRolloutHalted
        eval_time: 6m
        exp_alerts:
          - exp_labels: {severity: warning, policy: vms}
            exp_annotations:
              summary: The rollout of policy vms has halted.
              description: "The policy's revision has failed on too many nodes. Run: kubectl describe gpunodepolicy vms"
      - alertname: GpuNodeGpuMissing
        eval_time: 6m
        exp_alerts:
          - exp_labels: {severity: critical, node: burnt, policy: vms}
            exp_annotations:
              summary: A GPU of burnt is missing.
              description: "The GPU was removed or replaced, or has fallen off the bus. Run: kubectl gpunode why burnt"
      - {alertname: GpuNodeAgentLost, eval_time: 12m, exp_alerts: []}
      - {alertname: GpuNodeRolloutHalted, eval_time: 12m, exp_alerts: []}
      - {alertname: GpuNodeGpuMissing, eval_time: 12m, exp_alerts: []}

  - name: a fault fires unless it is repaired in time, whatever stages its repair goes through
    interval: 1m
    input_series:
      - {series: 'gpunode_node_unhealthy_seconds{node="quick",policy="pods",reason="Repairing"}', values: 0+60x5 stale}
      - {series: 'gpunode_node_unhealthy_seconds{node="slow",policy="pods",reason="GpuUnhealthy"}', values: 0+60x9 stale}
      - {series: 'gpunode_node_unhealthy_seconds{node="slow",policy="pods",reason="Repairing"}', values: _x10 600+60x9 stale}
      - {series: 'gpunode_node_unhealthy_seconds{node="slow",policy="pods",reason="NeedsService"}', values: _x20 1200+60x9 stale}
    alert_rule_test:
      - {alertname: GpuNodeGpuUnhealthy, eval_time: 14m, exp_alerts: []}
      - alertname: GpuNodeGpuUnhealthy
        eval_time: 16m
        exp_alerts:
          - exp_labels: {severity: warning, node: slow, policy: pods}
            exp_annotations:
              summary: A GPU of slow has a fault.
              description: "The fault has not been repaired. Run: kubectl gpunode health slow"
      - {alertname: GpuNodeNeedsService, eval_time: 24m, exp_alerts: []}
      - {alertname: GpuNodeGpuUnhealthy, eval_time: 26m, exp_alerts: []}
      - alertname: GpuNodeNeedsService
        eval_time: 26m
        exp_alerts:
          - exp_labels: {severity: critical, node: slow, policy: pods}
            exp_annotations:
              summary: A GPU of slow needs service.
              description: "gpunode has no repair left to try. Run: kubectl gpunode health slow"
      - {alertname: GpuNodeNeedsService, eval_time: 31m, exp_alerts: []}

  - name: an open breaker and an unreadable kernel log fire and clear, and the log is no fault
    interval: 1m
    input_series:
      - {series: 'gpunode_policy_repairs_halted{policy="pods"}', values: 1x10 0x10}
      - {series: 'gpunode_policy_repairs_halted{policy="vms"}', values: 0x20}
      - {series: 'gpunode_node_unhealthy_seconds{node="blind",policy="vms",reason="HostUnreadable"}', values: 0+60x20 stale}
    alert_rule_test:
      - {alertname: GpuNodeRepairsHalted, eval_time: 4m, exp_alerts: []}
      - alertname: GpuNodeRepairsHalted
        eval_time: 6m
        exp_alerts:
          - exp_labels: {severity: critical, policy: pods}
            exp_annotations:
              summary: Too many nodes of policy pods have GPU faults.
              description: "No further node is quarantined or repaired. Look for a common cause. Run: kubectl gpunode health"
      - {alertname: GpuNodeRepairsHalted, eval_time: 12m, exp_alerts: []}
      - {alertname: GpuNodeHealthUnknown, eval_time: 14m, exp_alerts: []}
      - {alertname: GpuNodeGpuUnhealthy, eval_time: 16m, exp_alerts: []}
      - alertname: GpuNodeHealthUnknown
        eval_time: 16m
        exp_alerts:
          - exp_labels: {severity: warning, node: blind, policy: vms}
            exp_annotations:
              summary: The agent on blind cannot read the kernel log.
              description: "It detects no Xid. Run: kubectl gpunode health blind"
      - {alertname: GpuNodeHealthUnknown, eval_time: 22m, exp_alerts: []}

  - name: a standby is no leader
    interval: 1m
    input_series:
      - {series: 'gpunode_leader{pod="b"}', values: 0x10}
    alert_rule_test:
      - alertname: GpuNodeOperatorDown
        eval_time: 6m
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations:
              summary: No gpunode operator is the leader, or Prometheus does not scrape it.
              description: >-
                Rollouts may have stopped, and the other gpunode alerts cannot fire.
                Run: kubectl get pods -A -l app.kubernetes.io/name=gpunode-operator
