package dev.gpunode.api.node;

import com.fasterxml.jackson.annotation.JsonClassDescription;
import com.fasterxml.jackson.annotation.JsonPropertyDescription;
import dev.gpunode.api.WellKnownKeys;
import dev.gpunode.api.skew.HasUnknownFields;
import dev.gpunode.api.skew.UnknownFields;
import io.fabric8.crd.generator.annotation.AdditionalPrinterColumn;
import io.fabric8.generator.annotation.Default;
import io.fabric8.kubernetes.client.CustomResource;
import io.fabric8.kubernetes.model.annotation.Group;
import io.fabric8.kubernetes.model.annotation.Plural;
import io.fabric8.kubernetes.model.annotation.ShortNames;
import io.fabric8.kubernetes.model.annotation.Singular;
import io.fabric8.kubernetes.model.annotation.Version;
import java.util.List;
import java.util.Objects;

@Group(WellKnownKeys.GROUP)
@Version(WellKnownKeys.VERSION)
@Singular("gpunode")
@Plural("gpunodes")
@ShortNames("gn")
@JsonClassDescription(
        "A GpuNode holds the target, the grant and the state of one node. It has the name of its Node. Only gpunode writes it.")
@AdditionalPrinterColumn(name = "Policy", jsonPath = ".spec.policy")
@AdditionalPrinterColumn(name = "GPUs", jsonPath = ".status.report.summary")
@AdditionalPrinterColumn(name = "Ready", jsonPath = ".status.conditions[?(@.type==\"Ready\")].status")
@AdditionalPrinterColumn(name = "Reason", jsonPath = ".status.conditions[?(@.type==\"Ready\")].reason")
@AdditionalPrinterColumn(name = "Phase", jsonPath = ".status.phase")
@AdditionalPrinterColumn(
        name = "Since",
        jsonPath = ".status.since",
        type = AdditionalPrinterColumn.Type.DATE,
        priority = 1)
@AdditionalPrinterColumn(name = "Message", jsonPath = ".status.conditions[?(@.type==\"Ready\")].message", priority = 1)
@AdditionalPrinterColumn(
        name = "Age",
        jsonPath = ".metadata.creationTimestamp",
        type = AdditionalPrinterColumn.Type.DATE)
public final class GpuNode extends CustomResource<GpuNodeSpec, GpuNodeStatus> implements HasUnknownFields {
    private transient UnknownFields unknowns = UnknownFields.NONE;

    @Override
    @JsonPropertyDescription("The desired state of the node. The operator writes it.")
    public GpuNodeSpec getSpec() {
        return Objects.requireNonNullElse(super.getSpec(), GpuNodeSpec.UNASSIGNED);
    }

    @Override
    @Default("{\"observedGeneration\": -1}")
    @JsonPropertyDescription(
            "The observed state of the node. The agent writes the report, and the operator writes the rest.")
    public GpuNodeStatus getStatus() {
        return Objects.requireNonNullElse(super.getStatus(), GpuNodeStatus.UNSEEN);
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
    public GpuNode with(GpuNodeSpec newSpec, GpuNodeStatus newStatus) {
        var copy = new GpuNode();
        copy.setMetadata(getMetadata().edit().withManagedFields(List.of()).build());
        copy.setSpec(newSpec);
        copy.setStatus(newStatus);
        copy.keep(unknowns);
        return copy;
    }
}
