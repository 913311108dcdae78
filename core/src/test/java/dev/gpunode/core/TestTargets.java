package dev.gpunode.core;

import com.fasterxml.jackson.databind.JsonNode;
import dev.gpunode.api.hardware.DeviceId;
import dev.gpunode.api.hardware.PciAddress;
import dev.gpunode.api.node.Assignment;
import dev.gpunode.api.node.ResolvedStack;
import dev.gpunode.api.node.ResolvedTarget;
import dev.gpunode.api.policy.GpuNodePolicy;
import dev.gpunode.api.policy.GpuNodePolicySpec;
import dev.gpunode.api.policy.Source;
import dev.gpunode.api.policy.Workload;
import dev.gpunode.core.input.PolicyFile;
import io.fabric8.kubernetes.client.utils.KubernetesSerialization;
import java.util.List;
import java.util.Map;
import java.util.stream.Stream;

/** Builds policies and resolved targets from a few settings in YAML's flow style. */
public final class TestTargets {
    private TestTargets() {}

    /** Returns policy p. It has workload Container, unless the settings start with another workload. */
    public static GpuNodePolicy policy(String settings) {
        var workload = settings.startsWith("workload:") ? "" : "workload: Container, ";
        var yaml = new KubernetesSerialization();
        var text =
                "apiVersion: gpunode.dev/v1alpha1\nkind: GpuNodePolicy\nmetadata: {name: p}\nspec: {nodeSelector: {allNodes: true}, %s%s}"
                        .formatted(workload, settings);
        return PolicyFile.parse(yaml.convertValue(yaml.unmarshal(text, Map.class), JsonNode.class));
    }

    public static GpuNodePolicySpec spec(String settings) {
        return policy(settings).getSpec();
    }

    /** Returns a containerd host without CDI whose driver and toolkit have the given source. */
    public static ResolvedStack stack(Source source) {
        return TestApi.stack(
                source,
                "/",
                source,
                false,
                true,
                ResolvedStack.CONTAINERD,
                "/etc/containerd/config.toml",
                "/run/containerd/containerd.sock",
                "ubuntu24.04",
                null);
    }

    /** Returns a target of stored format 1, with one GPU for each workload. */
    public static ResolvedTarget target(String settings, ResolvedStack stack, Workload... workloads) {
        var cards = Stream.of(workloads)
                .map(workload -> ResolvedTarget.Card.fromPolicy(
                        new PciAddress(0, workload.ordinal(), 0, 0), DeviceId.parse("2330"), workload, List.of()))
                .toList();
        return ResolvedTarget.draft(Assignment.of("p", spec(settings)), cards, stack);
    }
}
