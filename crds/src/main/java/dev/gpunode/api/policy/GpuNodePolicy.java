package dev.gpunode.api.policy;

import com.fasterxml.jackson.annotation.JsonClassDescription;
import com.fasterxml.jackson.annotation.JsonIgnore;
import com.fasterxml.jackson.annotation.JsonPropertyDescription;
import dev.gpunode.api.WellKnownKeys;
import dev.gpunode.api.skew.HasUnknownFields;
import dev.gpunode.api.skew.UnknownFields;
import io.fabric8.crd.generator.annotation.AdditionalPrinterColumn;
import io.fabric8.generator.annotation.Default;
import io.fabric8.generator.annotation.Required;
import io.fabric8.kubernetes.client.CustomResource;
import io.fabric8.kubernetes.model.annotation.Group;
import io.fabric8.kubernetes.model.annotation.Plural;
import io.fabric8.kubernetes.model.annotation.ShortNames;
import io.fabric8.kubernetes.model.annotation.Singular;
import io.fabric8.kubernetes.model.annotation.Version;
import java.util.Objects;

@Group(WellKnownKeys.GROUP)
@Version(WellKnownKeys.VERSION)
@Singular("gpunodepolicy")
@Plural("gpunodepolicies")
@ShortNames("gnp")
@JsonClassDescription("A GpuNodePolicy declares what the GPUs of a set of nodes are used for.")
@AdditionalPrinterColumn(name = "Workload", jsonPath = ".spec.workload")
@AdditionalPrinterColumn(name = "Nodes", jsonPath = ".status.nodes", type = AdditionalPrinterColumn.Type.INTEGER)
@AdditionalPrinterColumn(name = "Done", jsonPath = ".status.readyNodes", type = AdditionalPrinterColumn.Type.INTEGER)
@AdditionalPrinterColumn(
        name = "Waiting",
        jsonPath = ".status.waitingNodes",
        type = AdditionalPrinterColumn.Type.INTEGER)
@AdditionalPrinterColumn(name = "Failed", jsonPath = ".status.failedNodes", type = AdditionalPrinterColumn.Type.INTEGER)
@AdditionalPrinterColumn(name = "Revision", jsonPath = ".status.revision", priority = 1)
@AdditionalPrinterColumn(name = "Ready", jsonPath = ".status.conditions[?(@.type==\"Ready\")].status")
@AdditionalPrinterColumn(name = "Reason", jsonPath = ".status.conditions[?(@.type==\"Ready\")].reason")
@AdditionalPrinterColumn(name = "Message", jsonPath = ".status.conditions[?(@.type==\"Ready\")].message", priority = 1)
@AdditionalPrinterColumn(
        name = "Age",
        jsonPath = ".metadata.creationTimestamp",
        type = AdditionalPrinterColumn.Type.DATE)
public final class GpuNodePolicy extends CustomResource<GpuNodePolicySpec, GpuNodePolicyStatus>
        implements HasUnknownFields {
    private transient UnknownFields unknowns = UnknownFields.NONE;

    @Override
    @Required
    @JsonPropertyDescription("The desired state of the selected nodes. An admin writes it.")
    public GpuNodePolicySpec getSpec() {
        return super.getSpec();
    }

    /** The status has a default, because deployment tools treat a resource without a status as healthy. */
    @Override
    @Default("{\"observedGeneration\": -1}")
    @JsonPropertyDescription("The progress of the rollout. The operator writes it.")
    public GpuNodePolicyStatus getStatus() {
        return Objects.requireNonNullElse(super.getStatus(), GpuNodePolicyStatus.UNSEEN);
    }

    @Override
    public UnknownFields unknowns() {
        return unknowns;
    }

    @Override
    public void keep(UnknownFields found) {
        unknowns = found;
    }

    public String name() {
        return getMetadata().getName();
    }

    /** Returns a copy with the same resourceVersion and unknown fields, so that writing it is conditional and erases nothing. */
    public GpuNodePolicy with(GpuNodePolicyStatus newStatus) {
        var copy = new GpuNodePolicy();
        copy.setMetadata(getMetadata());
        copy.setSpec(getSpec());
        copy.setStatus(newStatus);
        copy.keep(unknowns);
        return copy;
    }

    /** Returns whether the policy is releasing its nodes, because it was deleted or gpunode is being uninstalled. */
    public boolean leaving() {
        return isMarkedForDeletion() || getMetadata().getAnnotations().containsKey(WellKnownKeys.UNINSTALLING);
    }

    public boolean restoring() {
        return getSpec().onLeave() == OnLeave.RESTORE && leaving();
    }

    /** Returns whether the policy is releasing its nodes with {@code onLeave: Keep}, so that it changes none of them. */
    public boolean leavingWithoutRestore() {
        return leaving() && !restoring();
    }

    /** Returns the revision that the nodes must reach. Restoring the GPUs is a revision of its own, and passes the same rollout gate. */
    public String revision() {
        if (!unknowns.inSpec().isEmpty() && getStatus().revision() != null) {
            // A hash of only the known fields would name a revision that nobody wrote.
            return getStatus().revision();
        }
        var revision = resolvedSpec().revision();
        return restoring() ? revision + "-restore" : revision;
    }

    /** Returns the spec that the nodes get. It names the copies of its ConfigMaps, as far as the status lists them. */
    public GpuNodePolicySpec resolvedSpec() {
        return ConfigMapReferences.resolve(getSpec(), getStatus().configMaps());
    }

    /** Returns whether the status has a copy of every ConfigMap that the spec names. Until then, the policy has no revision that a node could get. */
    @JsonIgnore
    public boolean isResolved() {
        var usable = getStatus().configMaps().stream().filter(it -> it.copy() != null);
        return usable.map(ConfigMapCopy::source)
                .toList()
                .containsAll(ConfigMapReferences.in(getSpec().target().software()));
    }
}
