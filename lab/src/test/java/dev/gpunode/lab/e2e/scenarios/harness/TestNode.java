package dev.gpunode.lab.e2e.scenarios.harness;

import static dev.gpunode.lab.e2e.scenarios.harness.Waiting.eventually;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.gpunode.api.Condition;
import dev.gpunode.api.Reason;
import dev.gpunode.api.node.GpuNode;
import dev.gpunode.lab.e2e.local.LabNode;
import dev.gpunode.lab.simulator.host.Exchange;
import dev.gpunode.lab.simulator.host.Hang;
import dev.gpunode.lab.simulator.host.Request;
import dev.gpunode.lab.simulator.host.SimulatedHost;
import io.fabric8.kubernetes.api.model.HasMetadata;
import io.fabric8.kubernetes.api.model.Node;
import io.fabric8.kubernetes.api.model.Pod;
import io.fabric8.kubernetes.client.KubernetesClientException;
import io.fabric8.kubernetes.client.dsl.Resource;
import io.fabric8.kubernetes.client.dsl.base.PatchContext;
import io.fabric8.kubernetes.client.dsl.base.PatchType;
import java.time.Instant;
import java.util.List;
import java.util.Map;
import java.util.function.Consumer;
import java.util.stream.Stream;

/** One node of a {@link NodePool}: what an admin can do to it, and see of it. */
public final class TestNode {
    public static final String GPU_0 = "0000:41:00.0";
    public static final String AUDIO_0 = "0000:41:00.1";
    public static final String GPU_1 = "0000:81:00.0";
    public static final String AUDIO_1 = "0000:81:00.1";
    public static final String VFIO = "vfio-pci";
    public static final String PERSISTENCED = "nvidia-persistenced.service";

    private final NodePool pool;
    private final LabNode machine;

    TestNode(NodePool pool, LabNode machine) {
        this.pool = pool;
        this.machine = machine;
    }

    public String name() {
        return machine.name();
    }

    /** Use this to kill the agent or to reboot the node. */
    public LabNode machine() {
        return machine;
    }

    public SimulatedHost host() {
        return machine.host();
    }

    /** The driver, or null, of each function of each card. */
    public Map<String, String> drivers() {
        return host().show().drivers();
    }

    /** How many changes have been asked of the host. */
    public int writes() {
        return host().show().writes();
    }

    /** What has been asked of the host after that many writes. */
    public List<Exchange> exchangesSince(int writes) {
        return host().requests().stream().skip(writes).toList();
    }

    public List<Request> requestsSince(int writes) {
        return exchangesSince(writes).stream().map(Exchange::request).toList();
    }

    public NodeView view() {
        return new NodeView(resource().require());
    }

    /** Every version of the Node up to now. */
    public List<NodeView> history() {
        return pool.nodeHistory().stream()
                .filter(view -> view.name().equals(name()))
                .toList();
    }

    public HealthView health() {
        return new HealthView(this);
    }

    public GpuNode gpuNode() {
        return pool.client().resources(GpuNode.class).withName(name()).get();
    }

    public List<Pod> pods() {
        return pool.client()
                .pods()
                .inAnyNamespace()
                .withField("spec.nodeName", name())
                .list()
                .getItems();
    }

    /** A null value removes the label. */
    public void label(String key, String value) {
        setMetadata("labels", key, value);
    }

    /** A null value removes the annotation. */
    public void annotate(String key, String value) {
        setMetadata("annotations", key, value);
    }

    public void retry() {
        annotate("gpunode.dev/retry", Instant.now().toString());
    }

    /** Edits the Node at the version that was read, and tries again after a conflict. */
    public void edit(Consumer<Node> change) {
        eventually(() -> {
            var node = resource().require();
            change.accept(node);
            try {
                pool.client().resource(node).update();
            } catch (KubernetesClientException e) {
                throw new AssertionError(e);
            }
        });
    }

    /** A node that advertises GPUs is in service, so even its first change needs a grant. */
    public TestNode inService() {
        machine.setResource("nvidia.com/gpu", 2);
        return this;
    }

    public void awaitAgent() {
        pool.lab().awaitReady(machine);
    }

    /** Waits until the GpuNode's Ready condition has this reason, and says each of these things. */
    public void await(Reason reason, String... said) {
        eventually(() -> assertReason(reason, said));
    }

    public void assertReason(Reason reason, String... said) {
        var gpuNode = gpuNode();
        assertThat(gpuNode).as("GpuNode %s", name()).isNotNull();
        assertReady(gpuNode, gpuNode.getStatus().conditions(), reason, said);
    }

    /** Waits until the Node has no pause, journal or taint of ours. */
    public void awaitReleased() {
        eventually(() -> assertThat(view()).matches(NodeView::released, "released"));
    }

    public void assertAllOnVfio() {
        assertThat(drivers())
                .isNotEmpty()
                .allSatisfy((address, driver) -> assertThat(driver).as(address).isEqualTo(VFIO));
    }

    /** Nothing has ever been tainted, paused or written. */
    public void assertUntouched() {
        assertThat(host().requests()).isEmpty();
        assertThat(history()).isNotEmpty().allMatch(NodeView::released, "released");
    }

    /** Makes binding the first GPU to vfio-pci hang, which is well into a transition. */
    public Hang hangAtBind() {
        return host().hang(request -> request.writesTo("vfio-pci/bind", GPU_0));
    }

    public void awaitReached(Hang hang) {
        eventually(() ->
                assertThat(hang.reached()).as("the hanging write was tried").isTrue());
    }

    /**
     * Makes the API server refuse the agent's updates of its Node for which a CEL expression is true. The rule is in
     * force when this returns. Run the result to remove it.
     */
    public Runnable refuseAgentUpdates(String when) {
        var rule = pool.name("refusal");
        var probe = "lab.gpunode.dev/" + rule;
        pool.create("""
                apiVersion: admissionregistration.k8s.io/v1
                kind: ValidatingAdmissionPolicy
                metadata: {name: %s}
                spec:
                  matchConstraints:
                    resourceRules:
                    - {apiGroups: [""], apiVersions: [v1], operations: [UPDATE], resources: [nodes], resourceNames: [%s]}
                  variables:
                  - {name: before, expression: "oldObject.metadata.?annotations.orValue({})"}
                  - {name: after, expression: "object.metadata.?annotations.orValue({})"}
                  validations:
                  - message: refused by the test
                    expression: >-
                      !('%s' in variables.after) && !(request.userInfo.username == '%s' && (%s))
                """.formatted(rule, name(), probe, machine.agentUser(), when));
        var binding = pool.create("""
                apiVersion: admissionregistration.k8s.io/v1
                kind: ValidatingAdmissionPolicyBinding
                metadata: {name: %1$s}
                spec: {policyName: %1$s, validationActions: [Deny]}
                """.formatted(rule));
        var dryRun = new PatchContext.Builder()
                .withPatchType(PatchType.JSON_MERGE)
                .withDryRun(List.of("All"))
                .build();
        eventually(() -> assertThatThrownBy(() -> resource().patch(dryRun, metadataPatch("annotations", probe, "")))
                .hasMessageContaining("refused by the test"));
        return () -> pool.client().resource(binding).delete();
    }

    static void assertReady(HasMetadata subject, List<Condition> conditions, Reason reason, String... said) {
        assertThat(Condition.find(conditions, "Ready")).hasValueSatisfying(ready -> {
            assertThat(ready.reason()).as(ready.message()).isEqualTo(reason.toString());
            assertThat(ready.observedGeneration())
                    .isEqualTo(subject.getMetadata().getGeneration());
            assertThat(ready.isTrue()).isEqualTo(reason == Reason.CONVERGED || reason == Reason.NO_POLICY);
            Stream.of(said).forEach(words -> assertThat(ready.message()).contains(words));
        });
    }

    private void setMetadata(String map, String key, String value) {
        resource().patch(PatchContext.of(PatchType.JSON_MERGE), metadataPatch(map, key, value));
    }

    private String metadataPatch(String map, String key, String value) {
        var json = value == null
                ? "null"
                : pool.client().getKubernetesSerialization().asJson(value);
        return "{\"metadata\": {\"%s\": {\"%s\": %s}}}".formatted(map, key, json);
    }

    private Resource<Node> resource() {
        return pool.client().nodes().withName(name());
    }
}
