package dev.gpunode.api.policy;

import com.fasterxml.jackson.annotation.JsonClassDescription;
import com.fasterxml.jackson.annotation.JsonPropertyDescription;
import dev.gpunode.api.Messages;
import dev.gpunode.api.Reason;
import dev.gpunode.api.StatusReason;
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
import java.util.Optional;

@Group(WellKnownKeys.GROUP)
@Version(WellKnownKeys.VERSION)
@Singular("gpunodepolicy")
@Plural("gpunodepolicies")
@ShortNames("gnp")
@JsonClassDescription("Says what the GPUs of a set of nodes are used for.")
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
    @JsonPropertyDescription("Written by an admin.")
    public GpuNodePolicySpec getSpec() {
        return super.getSpec();
    }

    /** Defaulted because deployment tools read a resource with no status as healthy. */
    @Override
    @Default("{\"observedGeneration\": -1}")
    @JsonPropertyDescription("Written by the operator.")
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

    /** A copy with the same resourceVersion and unknowns, so that writing it is conditional and erases nothing. */
    public GpuNodePolicy with(GpuNodePolicyStatus newStatus) {
        var copy = new GpuNodePolicy();
        copy.setMetadata(getMetadata());
        copy.setSpec(getSpec());
        copy.setStatus(newStatus);
        copy.keep(unknowns);
        return copy;
    }

    /** Present if this release must not act on the spec. A policy that goes, and leaves its nodes as they are, may always go. */
    // SHIM: use PolicySkew.of(policy)
    public Optional<StatusReason> skew() {
        var fields = unknowns.inSpec();
        if (fields.isEmpty()
                || (leaving()
                        && !restoring()
                        && fields.stream().noneMatch(field -> field.startsWith("spec.onLeave")))) {
            return Optional.empty();
        }
        return Optional.of(StatusReason.of(
                Reason.UNKNOWN_SPEC_FIELD,
                "Policy " + name() + " has " + Messages.some(fields)
                        + ", which this release of gpunode does not know, so its nodes are left as they are."
                        + " Upgrade gpunode, or remove that from the policy."));
    }

    public boolean leaving() {
        return isMarkedForDeletion() || getMetadata().getAnnotations().containsKey(WellKnownKeys.UNINSTALLING);
    }

    public boolean restoring() {
        return getSpec().onLeave() == OnLeave.RESTORE && leaving();
    }

    /** What its nodes are to reach. The way back is a revision of its own, and passes the same gate. */
    public String revision() {
        if (!unknowns.inSpec().isEmpty() && getStatus().revision() != null) {
            // A hash of the known part would name a revision that no one wrote.
            return getStatus().revision();
        }
        return restoring() ? getSpec().revision() + "-restore" : getSpec().revision();
    }
}
