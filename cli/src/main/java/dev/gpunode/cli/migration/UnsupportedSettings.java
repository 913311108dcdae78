package dev.gpunode.cli.migration;

import com.fasterxml.jackson.databind.JsonNode;
import dev.gpunode.cli.migration.Note.Kind;
import java.util.List;
import java.util.regex.Pattern;

/** Says why a setting that nothing read has no place in a policy. */
final class UnsupportedSettings {
    private record Cause(Kind kind, Pattern paths, String text) {
        Cause(Kind kind, String paths, String text) {
            this(kind, Pattern.compile("(?:" + paths + ")(?:\\..*)?"), text);
        }
    }

    private static final String NO_KATA = "gpunode does not manage Kata or confidential computing.";
    private static final String NO_FIELD = "A policy has no such field.";

    /** The first that fits counts. */
    private static final List<Cause> CAUSES = List.of(
            new Cause(Kind.LOST, "operator.runtimeClass", "gpunode's RuntimeClass is always nvidia."),
            new Cause(
                    Kind.DROPPED,
                    "migManager.gpuClientsConfig",
                    "gpunode stops the NVIDIA services that it knows, and reports any other holder."),
            new Cause(
                    Kind.DROPPED,
                    "devicePlugin.(config.create|mps)|driver.licensingConfig.nlsEnabled|draDriver"
                            + "|(driver.rdma|gds|gdrcopy|driver.nvidiaDriverCRD).(?!enabled$)[A-Za-z]+",
                    "By itself, it turns nothing on."),
            new Cause(
                    Kind.LOST,
                    "devicePlugin.config",
                    "The device plugin gets no configuration file, so GPUs are not shared by time-slicing or MPS."),
            new Cause(Kind.LOST, "dcgmExporter.config", "The exporter serves its default metrics only."),
            new Cause(
                    Kind.DROPPED,
                    "dcgmExporter.(service|serviceMonitor)",
                    "The exporter serves its default metrics on port 9400 of its pod, with no Service."),
            new Cause(
                    Kind.LOST,
                    "(driver|vgpuManager).(licensingConfig|repoConfig|certConfig|kernelModuleConfig|secretEnv|virtualTopology)",
                    "No ConfigMap or Secret is mounted into a driver. Build it into the image."),
            new Cause(
                    Kind.LOST,
                    "driver.rdma|gds|gdrcopy",
                    "GPUDirect's modules are not loaded. Install the driver on the host for those."),
            new Cause(
                    Kind.LOST,
                    "driver.(useNvidiaDriverCRD|nvidiaDriverCRD)",
                    "NVIDIADriver objects are not read. Give each its own policy, with its selector and version."),
            new Cause(Kind.LOST, "kataManager.enabled", NO_KATA),
            new Cause(Kind.DROPPED, "ccManager|kata[A-Za-z]*", NO_KATA),
            new Cause(Kind.DROPPED, "dcgm", "No separate DCGM host engine is run; the exporter uses its own."),
            new Cause(
                    Kind.DROPPED,
                    "driver.upgradePolicy.(drain|podDeletion|gpuPodDeletion)",
                    "Only GPU pods are evicted, within their disruption budgets. rollout.alsoEvict decides on those with no controller or with an emptyDir."),
            new Cause(
                    Kind.DROPPED,
                    "[A-Za-z]+.[a-z]+Probe",
                    "gpunode has its own probes; rollout.transitionTimeout bounds a driver's start."),
            new Cause(
                    Kind.DROPPED,
                    "daemonsets.(updateStrategy|rollingUpdate)",
                    "Every operand changes at the pace of spec.rollout."),
            new Cause(
                    Kind.NEEDLESS,
                    "nfd|node-feature-discovery",
                    "gpunode neither installs nor needs Node Feature Discovery."),
            new Cause(
                    Kind.NEEDLESS,
                    "operator|platform|psa|psp|clusterPolicy|global|enabled|nameOverride|fullnameOverride",
                    "These configure GPU Operator itself."),
            new Cause(
                    Kind.NEEDLESS,
                    "validator|nodeStatusExporter|vfioManager|migManager|vgpuDeviceManager|driver.manager|vgpuManager.driverManager",
                    "The agent does this work itself."),
            new Cause(Kind.DROPPED, "[A-Za-z]+\\.(labels|annotations|priorityClassName|imagePullPolicy)", NO_FIELD));

    private UnsupportedSettings() {}

    /** An unknown setting may well matter, so it counts as lost, unless it only switches something off. */
    static Note about(String path, JsonNode value) {
        var note = about(path);
        return note.kind() == Kind.LOST && value.asText().equals("false") && !path.contains("\"")
                ? Note.dropped(path, note.text())
                : note;
    }

    static Note about(String path) {
        return CAUSES.stream()
                .filter(cause -> cause.paths.matcher(path).matches())
                .findFirst()
                .map(cause -> new Note(cause.kind, path, cause.text))
                .orElse(Note.lost(
                        path, path.startsWith("\"") ? "Helm ignores a key with dots. Nest its parts." : NO_FIELD));
    }
}
