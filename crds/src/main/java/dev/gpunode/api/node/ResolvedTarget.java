package dev.gpunode.api.node;

import com.fasterxml.jackson.annotation.JsonPropertyDescription;
import dev.gpunode.api.hardware.DeviceId;
import dev.gpunode.api.hardware.PciAddress;
import dev.gpunode.api.policy.Workload;
import io.fabric8.generator.annotation.Required;
import java.util.Collection;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.TreeMap;
import org.jspecify.annotations.Nullable;

/** An assignment resolved against one host. It pins the hardware, so that nothing else at an address is ever bound. */
public record ResolvedTarget(
        @Required @JsonPropertyDescription("The policy revision that was resolved.")
        Assignment assignment,

        @Required @JsonPropertyDescription("Each GPU, with the functions that go with it.")
        List<Card> cards,

        @Required @JsonPropertyDescription("What gpunode stopped on the host, and starts when the GPUs return.")
        List<HostGpuClient> stopped,

        @JsonPropertyDescription("What was found on the host, if any GPU has workload Container or Vgpu.") @Nullable
        ResolvedStack stack,

        @JsonPropertyDescription(
                "The version of each operand's pod template. An operand that is not listed has version 1."
                        + " The validator runs only if it is listed.")
        @Nullable
        Map<String, Integer> templates,

        @JsonPropertyDescription(
                "For each operand that an earlier release started under another revision: that one, by the revision that it"
                        + " would get now. Unset, an earlier release wrote this target.")
        @Nullable
        Map<String, String> aliases) {

    /** As the releases with stored format 1 made it.  */
    // SHIM: use ResolvedTarget.draft, or the canonical constructor
    public ResolvedTarget(
            Assignment assignment,
            List<Card> cards,
            List<HostGpuClient> stopped,
            @Nullable ResolvedStack stack,
            @Nullable Map<String, Integer> templates) {
        this(assignment, cards, stopped, stack, templates, null);
    }

    public record Card(
            @Required @JsonPropertyDescription("The GPU's PCI address.")
            PciAddress address,

            @Required @JsonPropertyDescription("The GPU's vendor and device number.")
            DeviceId deviceId,

            @Required @JsonPropertyDescription("What it is used for.")
            Workload workload,

            @Required @JsonPropertyDescription("The driver that each function belongs on.")
            List<DriverBinding> functions,

            @JsonPropertyDescription("True when the policy says Unmanaged, and the GPU keeps the use that it had.")
            @Nullable
            Boolean kept) {

        // SHIM: use Card.fromPolicy or Card.unmanaged
        public Card(PciAddress address, DeviceId deviceId, Workload workload, List<DriverBinding> functions) {
            this(address, deviceId, workload, functions, null);
        }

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
            return functions.isEmpty()
                    ? Optional.empty()
                    : Optional.ofNullable(functions.get(0).division());
        }
    }

    public boolean uses(Workload workload) {
        return cards.stream().anyMatch(card -> card.workload == workload);
    }

    /** True if its operands run only for GPUs that the policy leaves as they are. */
    public boolean onlyKeeps() {
        return cards.stream().anyMatch(Card::staysAsItWas)
                && cards.stream().allMatch(card -> card.staysAsItWas() || card.workload == Workload.UNMANAGED);
    }

    public ResolvedTarget withCards(List<Card> newCards) {
        return new ResolvedTarget(assignment, newCards, stopped, stack, templates, aliases);
    }

    public ResolvedTarget withStopped(List<HostGpuClient> users) {
        return new ResolvedTarget(assignment, cards, users, stack, templates, aliases);
    }

    public ResolvedTarget withTemplates(Map<String, Integer> versions) {
        return new ResolvedTarget(
                assignment, cards, stopped, stack, versions.isEmpty() ? null : new TreeMap<>(versions), aliases);
    }

    public ResolvedTarget with(Assignment newAssignment, Map<String, String> revisions) {
        return new ResolvedTarget(newAssignment, cards, stopped, stack, templates, revisions);
    }

    /** What was found on the host, in words. */
    // SHIM: use StackDescription.of(target)
    public Optional<String> describeStack() {
        return Optional.ofNullable(stack)
                .map(found ->
                        uses(Workload.VGPU) ? "vGPU manager " + ResolvedStack.word(found.driver()) : found.describe());
    }

    public String revision() {
        return assignment.revision();
    }

    /** The NVSwitches, or the ConnectX functions that manage them, that go to VFIO with the GPUs. */
    public List<DriverBinding> passedSwitches() {
        var settings = assignment.target().passthrough();
        return cards.stream()
                .filter(card -> settings.takesNvSwitches() && card.workload == Workload.PASSTHROUGH)
                .map(card -> card.functions.stream()
                        .filter(b -> b.override() != null
                                && !b.address().sharesSlotWith(card.address)
                                && !settings.groupNeighbours().contains(b.address()))
                        .toList())
                .flatMap(Collection::stream)
                .toList();
    }

    /** Returns a target that has yet to be given its stopped clients, template versions and aliases. */
    public static ResolvedTarget draft(Assignment assignment, List<Card> cards, @Nullable ResolvedStack stack) {
        return new ResolvedTarget(assignment, cards, List.of(), stack, null, null);
    }
}
