package dev.gpunode.api.node;

import com.fasterxml.jackson.annotation.JsonPropertyDescription;
import dev.gpunode.api.Identity;
import dev.gpunode.api.hardware.DeviceId;
import dev.gpunode.api.hardware.PciAddress;
import dev.gpunode.api.policy.Workload;
import io.fabric8.generator.annotation.Required;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.TreeMap;
import org.jspecify.annotations.Nullable;

/** An assignment that has been resolved for one host. It records the hardware, so a different device at the same address is never bound. */
public record ResolvedTarget(
        @Required @JsonPropertyDescription("The policy revision that was resolved.")
        Assignment assignment,

        @Required @JsonPropertyDescription("The GPUs, each with the PCI functions that move with it.")
        List<Card> cards,

        @Required
        @JsonPropertyDescription(
                "The host services, consoles and modules that gpunode stopped. They are started again when the GPUs return.")
        List<HostGpuClient> stopped,

        @JsonPropertyDescription(
                "The software that was found on the host. It is set if a GPU has workload Container or Vgpu.")
        @Nullable
        ResolvedStack stack,

        @JsonPropertyDescription(
                "The version of each operand's pod template. An operand that is not listed has version 1."
                        + " The validator runs only if it is listed.")
        @Nullable
        Map<String, Integer> templates,

        @JsonPropertyDescription(
                "The revisions under which an earlier release started operands, keyed by the revision that each would get now. If it is unset, an earlier release wrote this target.")
        @Nullable
        Map<String, String> aliases) {

    public record Card(
            @Required @Identity @JsonPropertyDescription("The PCI address of the GPU.")
            PciAddress address,

            @Required @JsonPropertyDescription("The PCI vendor and device ID of the GPU.")
            DeviceId deviceId,

            @Required @JsonPropertyDescription("The workload that the GPU is used for.")
            Workload workload,

            @Required @JsonPropertyDescription("The driver that each PCI function must be bound to.")
            List<DriverBinding> functions,

            @JsonPropertyDescription("True if the policy says Unmanaged and the GPU keeps its earlier workload.")
            @Nullable
            Boolean kept) {

        /** Returns a GPU that has the workload which the policy asks for. */
        public static Card fromPolicy(
                PciAddress address, DeviceId deviceId, Workload workload, List<DriverBinding> functions) {
            return new Card(address, deviceId, workload, functions, null);
        }

        /** Returns a GPU that gpunode does not touch. */
        public static Card unmanaged(PciAddress address, DeviceId deviceId) {
            return fromPolicy(address, deviceId, Workload.UNMANAGED, List.of());
        }

        public boolean staysAsItWas() {
            return Boolean.TRUE.equals(kept);
        }

        public Optional<GpuPartitioning> division() {
            return functions.stream().findFirst().map(DriverBinding::division);
        }
    }

    public boolean uses(Workload workload) {
        return cards.stream().anyMatch(card -> card.workload == workload);
    }

    /** Whether the DRA driver serves the node's GPUs instead of the device plugin. */
    public boolean usesDra() {
        return assignment.software().usesDra() && uses(Workload.CONTAINER);
    }

    /** Returns whether the operands run only for GPUs that the policy leaves unmanaged. */
    public boolean onlyKeeps() {
        return cards.stream().anyMatch(Card::staysAsItWas)
                && cards.stream().allMatch(card -> card.staysAsItWas() || card.workload == Workload.UNMANAGED);
    }

    public ResolvedTarget withCards(List<Card> newCards) {
        return new ResolvedTarget(assignment, newCards, stopped, stack, templates, aliases);
    }

    public ResolvedTarget withStopped(List<HostGpuClient> clients) {
        return new ResolvedTarget(assignment, cards, clients, stack, templates, aliases);
    }

    public ResolvedTarget withTemplates(Map<String, Integer> versions) {
        return new ResolvedTarget(
                assignment, cards, stopped, stack, versions.isEmpty() ? null : new TreeMap<>(versions), aliases);
    }

    public ResolvedTarget with(Assignment newAssignment, Map<String, String> revisions) {
        return new ResolvedTarget(newAssignment, cards, stopped, stack, templates, revisions);
    }

    public boolean reapplies(@Nullable ResolvedTarget earlier) {
        return earlier != null && earlier.revision().equals(revision()) && !earlier.cards.isEmpty();
    }

    public String revision() {
        return assignment.revision();
    }

    /** Returns the NVSwitches, or the ConnectX functions that manage them, that are bound to VFIO with the GPUs. */
    public List<DriverBinding> passedSwitches() {
        var settings = assignment.target().passthrough();
        var neighbours = settings.groupNeighbours();
        return cards.stream()
                .filter(card -> settings.takesNvSwitches() && card.workload == Workload.PASSTHROUGH)
                .flatMap(card -> card.functions.stream().filter(b -> !card.address.sharesSlotWith(b.address())))
                .filter(b -> b.override() != null && !neighbours.contains(b.address()))
                .toList();
    }

    /** Returns a target that has yet to be given its stopped clients, template versions and aliases. */
    public static ResolvedTarget draft(Assignment assignment, List<Card> cards, @Nullable ResolvedStack stack) {
        return new ResolvedTarget(assignment, cards, List.of(), stack, null, null);
    }
}
