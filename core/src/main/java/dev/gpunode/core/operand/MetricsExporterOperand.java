package dev.gpunode.core.operand;

import static dev.gpunode.core.operand.OperandContext.merge;

import dev.gpunode.api.policy.PodSettings;
import dev.gpunode.api.policy.Workload;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;

/** NVIDIA's DCGM exporter, which serves GPU metrics to Prometheus. */
final class MetricsExporterOperand extends OperandDefinition {
    private static final String POD = """
            serviceAccountName: gpunode-operand
            automountServiceAccountToken: false
            initContainers:
              - name: await-toolkit
                image: "{{waitImage}}"
                command: [sh, -c, "{{await-markers.sh}}", await, toolkit-ready, --]
                env:
                  - {name: NVIDIA_VISIBLE_DEVICES, value: void}
                securityContext:
                  privileged: true
                volumeMounts:
                  - {name: validations, mountPath: /run/nvidia/validations}
            containers:
              - name: metrics-exporter
                image: "{{image}}"
                env:
                  - {name: DCGM_EXPORTER_LISTEN, value: ":9400"}
                  - {name: DCGM_EXPORTER_KUBERNETES, value: "true"}
                  - {name: DCGM_EXPORTER_COLLECTORS, value: "{{countersFile}}"}
                  - {name: NODE_NAME, valueFrom: {fieldRef: {fieldPath: spec.nodeName}}}
                ports:
                  - {name: metrics, containerPort: 9400}
                securityContext:
                  privileged: true
                livenessProbe:
                  httpGet: {path: /health, port: 9400}
                  initialDelaySeconds: 45
                readinessProbe:
                  httpGet: {path: /health, port: 9400}
                  periodSeconds: 5
                volumeMounts:
                  - {name: pod-resources, mountPath: /var/lib/kubelet/pod-resources, readOnly: true}
            volumes:
              - {name: pod-resources, hostPath: {path: "{{kubeletRoot}}/pod-resources"}}
              - {name: validations, hostPath: {path: /run/nvidia/validations, type: DirectoryOrCreate}}
            """;

    MetricsExporterOperand() {
        super(
                "metrics-exporter",
                "dcgm-exporter",
                OperandRole.ADD_ON,
                Set.of(Workload.CONTAINER),
                Readiness.POD_READY,
                new PodTemplate.Inline(1, POD));
    }

    @Override
    Optional<PodSettings> settings(OperandContext node) {
        return ifManaged(node.software().metricsExporter());
    }

    @Override
    Map<String, String> parameters(OperandContext node) {
        var counters = OperandFile.parameter(
                "counters", node.software().metricsExporter().counters());
        return merge(node.runtimeClassParameter(), node.shellParameters(), counters);
    }

    @Override
    List<OperandFile> files(Operand operand) {
        return OperandFile.of(operand, "counters", "/etc/dcgm-exporter/custom");
    }

    @Override
    Map<String, String> derivedValues(Operand operand) {
        var custom = files(operand).stream().findFirst().map(OperandFile::path);
        return Map.of("countersFile", custom.orElse("/etc/dcgm-exporter/dcp-metrics-included.csv"));
    }
}
