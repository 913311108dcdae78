package dev.gpunode.cli.fleet;

import dev.gpunode.api.hardware.DeviceId;
import dev.gpunode.api.hardware.PciAddress;
import dev.gpunode.api.node.AgentReport;
import dev.gpunode.cli.text.CommandResult;
import dev.gpunode.cli.text.StyledText;
import dev.gpunode.cli.text.TextBuilder;
import dev.gpunode.cli.text.TextBuilder.Row;
import dev.gpunode.core.agent.HostSnapshot;
import dev.gpunode.core.fleet.ManagedNode;
import dev.gpunode.core.host.Mig;
import dev.gpunode.core.host.Vgpus;
import java.time.Instant;
import java.util.ArrayList;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.stream.Collectors;
import org.jspecify.annotations.Nullable;

/**
 * The result of {@code profiles}.
 *
 * @param note why there are no GPUs, or why the lists may be out of date
 */
public record NodeProfiles(
        String node, List<Gpu> gpus, @Nullable String note) implements CommandResult {
    /** One GPU, with the index by which a rule of a policy can match it. */
    public record Gpu(
            int index,
            PciAddress address,
            DeviceId deviceId,
            @Nullable String model,
            ProfileList mig,
            ProfileList vgpu) {}

    public static NodeProfiles of(ManagedNode managed) {
        var report = managed.status().report();
        if (report == null) {
            var note = managed.isManaged()
                    ? "The agent on node %1$s has not reported yet. See: kubectl gpunode why %1$s"
                    : "No agent runs on node %1$s. If it has GPUs, start one with: kubectl label node %1$s nvidia.com/gpu.present=true --overwrite";
            return new NodeProfiles(managed.name(), List.of(), note.formatted(managed.name()));
        }
        var host = HostSnapshot.read(report.survey())
                .readable()
                .map(HostSnapshot::host)
                .orElse(null);
        var gpus = new ArrayList<Gpu>();
        for (var gpu : report.gpus()) {
            var address = gpu.address();
            var mig = host == null ? new Mig.Unasked() : host.mig().getOrDefault(address, new Mig.Unasked());
            var vgpus = host == null ? null : host.vgpus().getOrDefault(address, Vgpus.NONE);
            gpus.add(new Gpu(
                    gpus.size(),
                    address,
                    gpu.deviceId(),
                    gpu.model(),
                    ProfileList.ofMig(gpu, mig),
                    ProfileList.ofVgpu(gpu, vgpus)));
        }
        return new NodeProfiles(managed.name(), gpus, noteOn(managed, report));
    }

    private static @Nullable String noteOn(ManagedNode managed, AgentReport report) {
        var name = managed.name();
        if (report.gpus().isEmpty()) {
            return "The agent on node %1$s reports no NVIDIA GPU. See: kubectl gpunode why %1$s".formatted(name);
        }
        if (!managed.isAgentReady() || !report.bootId().equals(managed.node().bootId())) {
            return "The agent on node %1$s is not up to date, so these lists are from its last report. See: kubectl gpunode why %1$s"
                    .formatted(name);
        }
        return managed.node().hasJournal() ? "Node " + name + " is in a transition, so these lists may change." : null;
    }

    /** GPUs that have the same model and the same lists are shown together. */
    @Override
    public void describe(TextBuilder text, Instant now) {
        var alike = gpus.stream()
                .collect(Collectors.groupingBy(
                        gpu -> List.of(gpu.deviceId, gpu.mig, gpu.vgpu), LinkedHashMap::new, Collectors.toList()));
        for (var group : alike.values()) {
            var first = group.get(0);
            var model = first.model == null ? first.deviceId.toString() : first.model + " (" + first.deviceId + ")";
            text.gap();
            group.forEach(gpu -> text.line(StyledText.bold("GPU " + gpu.index), "  " + gpu.address + "  " + model));
            describe(text, "MIG profiles", "PROFILE", first.mig);
            describe(text, "vGPU types", "TYPE", first.vgpu);
        }
        if (note != null) {
            text.gap().sentences("", note);
        }
    }

    private static void describe(TextBuilder text, String subject, String column, ProfileList list) {
        var state = switch (list.state()) {
            case KNOWN -> ":";
            case PARTIAL -> ", as far as they are known:";
            case UNKNOWN -> ": not known yet";
            case UNSUPPORTED -> ": none, because this model does not support them";
        };
        text.gap().line(subject + state);
        if (!list.profiles().isEmpty()) {
            var rows = list.profiles().stream()
                    .map(it -> Row.of(it.name(), it.max() == null ? "unknown" : it.max(), it.present()));
            text.table(column + " MAX PRESENT", rows.toList());
        }
        if (list.note() != null) {
            text.sentences("  ", list.note());
        }
    }
}
