package dev.gpunode.cli.migration;

import dev.gpunode.cli.migration.Note.Kind;
import java.util.List;

/** Explains why a GPU Operator setting that no translator read has no equivalent in a policy. */
final class UnsupportedSettings {
    /** A rule covers the settings that match {@code paths}, a regular expression, and all settings below them. */
    private record Rule(Kind kind, String paths, String text) {}

    static final String NO_HOST_ENGINE = "gpunode runs no separate DCGM host engine. The exporter uses its own.";
    static final String NO_POD_METADATA =
            "The exporter cannot read the Kubernetes API, so its metrics name each pod but lack its labels and UID.";

    private static final String NO_KATA = "gpunode does not manage Kata or confidential computing.";
    private static final String NO_FIELD = "A policy has no such field.";

    /** The first rule that matches applies. */
    private static final List<Rule> RULES = List.of(
            lost("operator.runtimeClass", "gpunode always uses the RuntimeClass nvidia."),
            dropped(
                    "migManager.gpuClientsConfig",
                    "gpunode stops the NVIDIA services that it knows, and reports any other process that uses a GPU."),
            lost("operator.use_ocp_driver_toolkit", "gpunode does not build drivers with OpenShift's Driver Toolkit."),
            dropped(
                    "devicePlugin.config.create|draDriver|vgpuManager.licensingConfig.nlsEnabled|driver.nvidiaDriverCRD",
                    "This setting alone enables nothing."),
            dropped("devicePlugin.mps.root", "gpunode keeps the files of MPS in /run/nvidia/mps."),
            lost("dcgmExporter.(enablePodLabels|enablePodUID)", NO_POD_METADATA),
            dropped("dcgmExporter.podLabelAllowlistRegex", "This setting alone enables nothing."),
            lost(
                    "dcgmExporter.service.(type|internalTrafficPolicy)",
                    "gpunode's Service for the exporter is a plain ClusterIP Service. Create one of your own beside it."),
            lost("driver.virtualTopology(Config)?", "gpunode does not configure the vGPU topology daemon."),
            dropped(
                    "(driver|toolkit|devicePlugin|gfd|dcgmExporter).(tolerations|nodeSelector|affinity|runtimeClassName)"
                            + "|driver.(autoUpgrade|maxParallelUpgrades|maxUnavailable)|manager",
                    "GPU Operator has no such setting at this level, so it also ignores it."),
            dropped(
                    "draDriver.gpus.kubeletPlugin.healthcheck|" + DraInputs.CHART
                            + ".kubeletPlugin.(containers|metrics|networkPolicy|updateStrategy|podSecurityContext|tolerations)",
                    "gpunode has its own pod spec for the DRA driver."),
            new Rule(
                    Kind.CHECK,
                    DraInputs.CHART + ".kubeletPlugin.(nodeSelector|affinity)",
                    "The policies select all GPU nodes. Narrow their nodeSelector, or use --node-label."),
            dropped(DraInputs.CHART + ".logVerbosity", "gpunode runs the DRA driver with its default verbosity."),
            dropped(DraInputs.CHART + ".(controller|webhook)", "gpunode runs only the DRA driver's kubelet plugin."),
            notNeeded(
                    DraInputs.CHART + ".([A-Za-z]+Override|allowDefaultNamespace|resourceApiVersion|serviceAccount)",
                    "These settings configure the DRA driver's release itself."),
            lost("kataManager.enabled", NO_KATA),
            dropped("ccManager|kata[A-Za-z]*", NO_KATA),
            dropped("dcgm", NO_HOST_ENGINE),
            dropped(
                    "driver.upgradePolicy.(drain|podDeletion|gpuPodDeletion)",
                    "gpunode evicts only GPU pods, and respects their disruption budgets."
                            + " Use rollout.alsoEvict for pods with no controller or with an emptyDir."),
            dropped(
                    "[A-Za-z]+.[a-z]+Probe",
                    "gpunode has its own probes. The time for a driver to start is set by rollout.transitionTimeout."),
            dropped("daemonsets.(updateStrategy|rollingUpdate)", "spec.rollout controls how operands are updated."),
            new Rule(
                    Kind.CHECK,
                    "node-feature-discovery.worker.config.sources.custom",
                    "Keep Node Feature Discovery if you need these labels. gpunode reads a node's OS from the host, and not from labels."),
            notNeeded(
                    "nfd|node-feature-discovery",
                    "gpunode finds GPU nodes and labels them without Node Feature Discovery."
                            + " Keep it only if you use its own labels."),
            notNeeded(
                    "operator|platform|psa|psp|clusterPolicy|global|enabled|nameOverride|fullnameOverride",
                    "These settings configure GPU Operator itself."),
            notNeeded(
                    "validator|nodeStatusExporter|(vfio|mig|vgpuDevice)Manager|driver.manager"
                            + "|vgpuManager.(driverManager|manager)",
                    "The gpunode agent does this work."),
            dropped("(gds|gdrcopy).imagePullPolicy", "This container has the pull policy of the driver."),
            dropped(
                    "[A-Za-z]+\\.(labels|annotations|priorityClassName)",
                    "GPU Operator takes these only from daemonsets, and so does import."));

    private UnsupportedSettings() {}

    /** An unknown setting may be important, so it counts as lost unless it only disables something. */
    static void report(String path, String value, Notes notes) {
        var rule = RULES.stream()
                .filter(candidate -> path.matches("(?:" + candidate.paths + ")(?:\\..*)?"))
                .findFirst()
                .orElse(lost(path, path.startsWith("\"") ? "Helm ignores a key with dots. Nest its parts." : NO_FIELD));
        boolean onlyDisables = rule.kind == Kind.LOST && value.equals("false") && !path.contains("\"");
        notes.add(onlyDisables ? Kind.DROPPED : rule.kind, path, rule.text);
    }

    private static Rule lost(String paths, String text) {
        return new Rule(Kind.LOST, paths, text);
    }

    private static Rule dropped(String paths, String text) {
        return new Rule(Kind.DROPPED, paths, text);
    }

    private static Rule notNeeded(String paths, String text) {
        return new Rule(Kind.NOT_NEEDED, paths, text);
    }
}
