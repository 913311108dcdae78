package dev.gpunode.cli.migration;

import dev.gpunode.cli.migration.Note.Kind;
import java.util.List;

/** Explains why a GPU Operator setting that no translator read has no equivalent in a policy. */
final class UnsupportedSettings {
    /** A rule covers the settings that match {@code paths}, a regular expression, and all settings below them. */
    private record Rule(Kind kind, String paths, String text) {}

    private static final String NO_KATA = "gpunode does not manage Kata or confidential computing.";
    private static final String NO_FIELD = "A policy has no such field.";

    /** The first rule that matches applies. */
    private static final List<Rule> RULES = List.of(
            lost("operator.runtimeClass", "gpunode always uses the RuntimeClass nvidia."),
            dropped(
                    "migManager.gpuClientsConfig",
                    "gpunode stops the NVIDIA services that it knows, and reports any other process that uses a GPU."),
            dropped(
                    "devicePlugin.(config.create|mps)|driver.licensingConfig.nlsEnabled|draDriver"
                            + "|(driver.rdma|gds|gdrcopy|driver.nvidiaDriverCRD).(?!enabled$)[A-Za-z]+",
                    "This setting alone enables nothing."),
            lost(
                    "devicePlugin.config",
                    "The device plugin gets no configuration file, so GPUs are not shared by time-slicing or MPS."),
            lost("dcgmExporter.config", "The exporter serves only its default metrics."),
            dropped(
                    "dcgmExporter.(service|serviceMonitor)",
                    "The exporter serves its default metrics on port 9400 of its pod. It has no Service."),
            lost(
                    "(driver|vgpuManager).((licensing|repo|cert|kernelModule)Config|secretEnv|virtualTopology)",
                    "gpunode mounts no ConfigMap or Secret into a driver pod. Build the content into the image."),
            lost("driver.rdma|gds|gdrcopy", "gpunode loads no GPUDirect modules. Use a host driver if you need them."),
            lost(
                    "driver.(useNvidiaDriverCRD|nvidiaDriverCRD)",
                    "import does not read NVIDIADriver objects. Write a policy for each, with its selector and version."),
            lost("kataManager.enabled", NO_KATA),
            dropped("ccManager|kata[A-Za-z]*", NO_KATA),
            dropped("dcgm", "gpunode runs no separate DCGM host engine. The exporter uses its own."),
            dropped(
                    "driver.upgradePolicy.(drain|podDeletion|gpuPodDeletion)",
                    "gpunode evicts only GPU pods, and respects their disruption budgets."
                            + " Use rollout.alsoEvict for pods with no controller or with an emptyDir."),
            dropped(
                    "[A-Za-z]+.[a-z]+Probe",
                    "gpunode has its own probes. The time for a driver to start is set by rollout.transitionTimeout."),
            dropped("daemonsets.(updateStrategy|rollingUpdate)", "spec.rollout controls how operands are updated."),
            notNeeded("nfd|node-feature-discovery", "gpunode neither installs nor needs Node Feature Discovery."),
            notNeeded(
                    "operator|platform|psa|psp|clusterPolicy|global|enabled|nameOverride|fullnameOverride",
                    "These settings configure GPU Operator itself."),
            notNeeded(
                    "validator|nodeStatusExporter|(vfio|mig|vgpuDevice)Manager|driver.manager|vgpuManager.driverManager",
                    "The gpunode agent does this work."),
            dropped("[A-Za-z]+\\.(labels|annotations|priorityClassName|imagePullPolicy)", NO_FIELD));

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
