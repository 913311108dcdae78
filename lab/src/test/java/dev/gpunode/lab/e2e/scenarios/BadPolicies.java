package dev.gpunode.lab.e2e.scenarios;

import static org.junit.jupiter.params.provider.Arguments.arguments;

import java.util.stream.Stream;
import org.junit.jupiter.params.provider.Arguments;

/** Policies that must be refused. Each row has the field that the error names, and the spec. */
final class BadPolicies {
    private static final String PASSTHROUGH = "nodeSelector: {allNodes: true}, workload: Passthrough, ";

    private BadPolicies() {}

    static Stream<Arguments> all() {
        return Stream.of(
                        badPolicies(),
                        badOperandSettings(),
                        badSharing(),
                        badDriverSettings(),
                        badModuleParameters(),
                        badHealthSettings(),
                        badDraSettings(),
                        badPodSettings())
                .flatMap(rows -> rows);
    }

    private static Stream<Arguments> badPolicies() {
        return Stream.of(
                arguments("spec.workload", "nodeSelector: {allNodes: true}"),
                arguments("spec.workload", "nodeSelector: {allNodes: true}, workload: passthrough"),
                arguments("spec.nodeSelector", "workload: Passthrough"),
                arguments("spec.nodeSelector", "nodeSelector: {}, workload: Passthrough"),
                arguments("spec.nodeSelector", "nodeSelector: {allNodes: false}, workload: Passthrough"),
                arguments(
                        "spec.nodeSelector.allNodes",
                        "nodeSelector: {allNodes: true, matchLabels: {a: b}}, workload: Passthrough"),
                arguments("spec.nodeSelector.pool", "nodeSelector: {pool: vms}, workload: Passthrough"),
                arguments(
                        "spec.nodeSelector.matchLabels",
                        "nodeSelector: {matchLabels: {gpu: true}}, workload: Passthrough"),
                arguments(
                        "spec.nodeSelector.matchExpressions",
                        "nodeSelector: {matchExpressions: [{key: pool, operator: In}]}, workload: Passthrough"),
                arguments(
                        "spec.nodeSelector.matchExpressions[0].operator",
                        "nodeSelector: {matchExpressions: [{key: pool, operator: Is}]}, workload: Passthrough"),
                arguments("spec.passthru", PASSTHROUGH + "passthru: {}"),
                arguments("spec.passthrough.hostdriver", PASSTHROUGH + "passthrough: {hostdriver: TakeOver}"),
                arguments("spec.passthrough.hostDriver", PASSTHROUGH + "passthrough: {hostDriver: Takeover}"),
                arguments("spec.passthrough.hostDriver", PASSTHROUGH + "passthrough: {hostDriver: true}"),
                arguments(
                        "spec.passthrough.groupNeighbours[0]", PASSTHROUGH + "passthrough: {groupNeighbours: [eth0]}"),
                arguments(
                        "spec.passthrough",
                        "nodeSelector: {allNodes: true}, workload: Unmanaged, passthrough: {hostDriver: TakeOver}"),
                arguments(
                        "spec.passthrough.groupNeighbours",
                        "nodeSelector: {allNodes: true}, workload: Container, passthrough: {groupNeighbours: ['0000:42:00.0']}"),
                arguments("spec.priority", PASSTHROUGH + "priority: high"),
                arguments("spec.priority", PASSTHROUGH + "priority: 1.5"),
                arguments("spec.priority", PASSTHROUGH + "priority: 99999999999"),
                rollout("maxUnavailable", "0"),
                rollout("maxUnavailable", "-1"),
                rollout("maxUnavailable", "0%"),
                rollout("maxUnavailable", "101%"),
                rollout("maxUnavailable", "'2'"),
                rollout("maxFailures", "0"),
                rollout("approval", "manual"),
                rollout("windows", "[{start: '25:00', duration: 1h}]"),
                rollout("windows", "[{start: '02:00', duration: 1h, days: [Saturday]}]"),
                rollout("windows", "[{start: '02:00', duration: 1h, timeZone: Europe/Berln}]"),
                rollout("drainTimeout", "30"),
                rollout("drainTimeout", "0s"),
                rollout("drainTimeout", "2d"),
                rollout("transitionTimeout", "-5m"),
                rollout("transitionTimeout", "20 minutes"),
                arguments("spec.gpus", rule("")),
                arguments("spec.gpus[0].workload", PASSTHROUGH + "gpus: [{match: {indexes: [0]}}]"),
                arguments("spec.gpus[0].match.addresses", rule("addresses: []")),
                arguments("spec.gpus[0].match.addresses", rule("addresses: '0000:41:00.0'")),
                arguments("spec.gpus[0].match.addresses[0]", rule("addresses: ['0000:41:00']")),
                arguments("spec.gpus[0].match.addresses[0]", rule("addresses: ['../0000:41:00.0']")),
                arguments("spec.gpus[0].match.indexes[0]", rule("indexes: [-1]")),
                arguments("spec.gpus[0].match.deviceIds[0]", rule("deviceIds: [H100]")),
                arguments("spec.gpus[0].match.deviceIds[0]", rule("deviceIds: [2330]")));
    }

    private static Stream<Arguments> badOperandSettings() {
        return Stream.of(
                setting("driver.source", "driver: {source: None}"),
                setting("driver.version", "driver: {source: Managed}"),
                setting("vgpuManager", "vgpuManager: {source: Managed, version: 580.105.06}"),
                setting("driver.version", "driver: {version: 580.126}"),
                setting("driver.version", "driver: {version: '580; reboot'}"),
                setting("driver.version", "driver: {version: 'sha256:abc'}"),
                setting("driver.image", "driver: {image: 'nvcr.io/nvidia/driver:580'}"),
                setting("driver.kernelModuleType", "driver: {kernelModuleType: open}"),
                setting("toolkit.cdi", "toolkit: {cdi: true}"),
                setting("toolkit.imagePullSecrets[0]", "toolkit: {imagePullSecrets: [My_Secret]}"),
                setting("devicePlugin.source", "devicePlugin: {source: Host}"),
                setting("devicePlugin.env[0].name", "devicePlugin: {env: [{name: 'A=B', value: c}]}"),
                setting("devicePlugin.resources.limits", "devicePlugin: {resources: {limits: {memory: 64MB}}}"),
                setting("devicePlugin.resources.limits", "devicePlugin: {resources: {limits: {cpu: -1}}}"),
                setting(
                        "driver.env[0]",
                        "driver: {env: [{name: A, value: b, valueFrom: {fieldRef: {fieldPath: spec.nodeName}}}]}"),
                setting("driver.env[0].valueFrom", "driver: {env: [{name: A, valueFrom: {}}]}"),
                setting("driver.env[0].valueHash", "driver: {env: [{name: A, valueHash: b}]}"),
                setting("toolkit.envFrom[0]", "toolkit: {envFrom: [{prefix: A}]}"),
                setting("hostPaths.kubeletRoot", "hostPaths: {kubeletRoot: var/lib/kubelet}"),
                setting("hostPaths.driverRoot", "hostPaths: {driverRoot: /opt/../etc}"),
                setting("startupTaint", "startupTaint: 'new:NoSchedule'"),
                setting("startupTaint", "startupTaint: gpunode.dev/transition"),
                setting("startupTaint", "startupTaint: node.kubernetes.io/not-ready"),
                setting("tolerations", "tolerations: [{key: a, operator: Exists, value: b}]"),
                setting("tolerations", "tolerations: [{value: b}]"),
                setting("tolerations", "tolerations: [{key: a, effect: NoSchedule, tolerationSeconds: 5}]"),
                setting("tolerations[0].key", "tolerations: [{key: 'a b'}]"),
                setting("tolerations[0].operator", "tolerations: [{key: a, operator: In}]"),
                setting("tolerations[0].effect", "tolerations: [{key: a, effect: Never}]"));
    }

    private static Stream<Arguments> badSharing() {
        var mps = "sharing: {strategy: Mps, replicas: 2}";
        var forVms = PASSTHROUGH + "sharing: {strategy: TimeSlicing, replicas: 2}";
        return Stream.of(
                setting("sharing.replicas", "sharing: {strategy: TimeSlicing, replicas: 1}"),
                setting("sharing.replicas", "sharing: {strategy: TimeSlicing, replicas: 1025}"),
                setting("sharing.replicas", "sharing: {strategy: TimeSlicing}"),
                setting("sharing.replicas", "sharing: {strategy: Mps, replicas: 49}"),
                setting("sharing.strategy", "sharing: {strategy: MPS, replicas: 2}"),
                setting("sharing.strategy", mps + ", mig: {1g.10gb: 7}"),
                setting(
                        "sharing.strategy",
                        mps + ", gpus: [{match: {indexes: [0]}, workload: Container, mig: {1g.10gb: 7}}]"),
                setting("sharing", mps + ", devicePlugin: {source: External}"),
                arguments("spec.sharing", forVms),
                setting("sharing.resources", "sharing: {strategy: TimeSlicing, replicas: 2, resources: {gpu: 2}}"),
                setting(
                        "sharing.resources",
                        "sharing: {strategy: TimeSlicing, replicas: 2, resources: {nvidia.com/gpu: 0}}"),
                setting("sharing.resources", "sharing: {strategy: Mps, replicas: 2, resources: {nvidia.com/gpu: 4}}"));
    }

    private static Stream<Arguments> badDriverSettings() {
        return Stream.of(
                setting("driver.precompiled", "driver: {precompiled: true, gds: {enabled: true}}"),
                setting("driver.precompiled", "driver: {precompiled: true, gdrcopy: {enabled: true}}"),
                setting("driver.kernelModuleType", "driver: {kernelModuleType: Proprietary, gds: {enabled: true}}"),
                setting("driver.rdma.enabled", "driver: {rdma: {hostMofed: true}}"),
                setting("driver.gds.version", "driver: {gds: {enabled: true, version: '2; reboot'}}"),
                setting("driver.licensing.secret", "driver: {licensing: {secret: My_Secret}}"),
                setting("driver.repositories.configMap", "driver: {repositories: {keys: [a.list]}}"),
                setting("driver.certificates.keys[0]", "driver: {certificates: {configMap: ca, keys: [../ca.crt]}}"),
                setting("driver.moduleParameters", "driver: {moduleParameters: {vfio-pci: {ids: a}}}"),
                setting("driver.moduleParameters", "driver: {moduleParameters: {nvidia: {'a=1 b': c}}}"),
                setting("driver.moduleParameters", "driver: {moduleParameters: {nvidia: {\"a\\n\": c}}}"));
    }

    /** Each value would be a second parameter, a command or a file name to NVIDIA's script or to modprobe. */
    private static Stream<Arguments> badModuleParameters() {
        return Stream.of(
                        "0\\n",
                        "0\\ninstall nvidia reboot",
                        "0\\r",
                        "0 NVreg_Other=1",
                        "0\\tb",
                        "$(reboot)",
                        "`reboot`",
                        "0|reboot",
                        "0&",
                        "*",
                        "\\\"",
                        "0\\\\",
                        "")
                .map(value -> setting(
                        "driver.moduleParameters",
                        "driver: {moduleParameters: {nvidia: {NVreg_A: \"" + value + "\"}}}"));
    }

    private static Stream<Arguments> badHealthSettings() {
        return Stream.of(
                setting("health.action", "health: {action: repair}"),
                setting("health.xids", "health: {xids: {'Xid 63': Ignore}}"),
                setting("health.xids", "health: {xids: {'063': Ignore}}"),
                setting("health.xids", "health: {xids: {'63': Replace}}"),
                setting("health.maxRepairs", "health: {maxRepairs: 0}"),
                setting("health.maxRepairs", "health: {maxRepairs: 11}"),
                setting("health.maxUnhealthy", "health: {maxUnhealthy: 0}"),
                setting("health.maxUnhealthy", "health: {maxUnhealthy: 101%}"),
                setting("startupTaint", "startupTaint: gpunode.dev/unhealthy"),
                rollout("reboots", "true"),
                rollout("soak", "10"),
                rollout("soak", "-1m"));
    }

    private static Stream<Arguments> badDraSettings() {
        var gates = "allocation: Dra, draDriver: {env: [{name: FEATURE_GATES, %s}]}";
        return Stream.of(
                setting("allocation", "allocation: DRA"),
                arguments("spec.allocation", PASSTHROUGH + "allocation: Dra"),
                setting("sharing", "allocation: Dra, sharing: {strategy: TimeSlicing, replicas: 2}"),
                setting("allocation", "allocation: Dra, devicePlugin: {source: External}"),
                setting("allocation", "allocation: Dra, draDriver: {source: None}"),
                setting("draDriver.env", gates.formatted("value: DynamicMIG=true")),
                setting("draDriver.env", gates.formatted("value: 'TimeSlicingSettings=true, PassthroughSupport = 1'")),
                setting("draDriver.env", gates.formatted("value: AllAlpha=T")),
                setting("draDriver.env", gates.formatted("value: $(OTHER)")),
                setting("draDriver.env", gates.formatted("valueFrom: {configMapKeyRef: {name: a, key: b}}")));
    }

    private static Stream<Arguments> badPodSettings() {
        return Stream.of(
                setting("toolkit.podLabels", "toolkit: {podLabels: {'a b': c}}"),
                setting("toolkit.podLabels", "toolkit: {podLabels: {team: 'a b'}}"),
                setting("driver.podLabels", "driver: {podLabels: {app.kubernetes.io/component: other}}"),
                setting("driver.podLabels", "driver: {podLabels: {operand.gpunode.dev/driver: other}}"),
                setting(
                        "devicePlugin.podAnnotations",
                        "devicePlugin: {podAnnotations: {files.gpunode.dev/sharing.json: a}}"),
                setting("devicePlugin.priorityClassName", "devicePlugin: {priorityClassName: High}"),
                setting("devicePlugin.imagePullPolicy", "devicePlugin: {imagePullPolicy: always}"),
                setting("devicePlugin.counters", "devicePlugin: {counters: {configMap: counters}}"),
                setting(
                        "metricsExporter.counters.keys",
                        "metricsExporter: {counters: {configMap: counters, keys: [a, b]}}"),
                setting("validation.image", "validation: {command: [vectorAdd]}"),
                setting("validation.image", "validation: {image: 'test; reboot'}"),
                arguments("spec.validation", PASSTHROUGH + "validation: {image: example.com/test}"));
    }

    private static Arguments setting(String field, String text) {
        return arguments("spec." + field, "nodeSelector: {allNodes: true}, workload: Container, " + text);
    }

    private static Arguments rollout(String field, String value) {
        return arguments("spec.rollout." + field, PASSTHROUGH + "rollout: {" + field + ": " + value + "}");
    }

    private static String rule(String match) {
        return PASSTHROUGH + "gpus: [{match: {" + match + "}, workload: Unmanaged}]";
    }
}
