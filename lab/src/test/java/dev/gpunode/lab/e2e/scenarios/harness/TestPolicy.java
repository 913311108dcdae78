package dev.gpunode.lab.e2e.scenarios.harness;

import static dev.gpunode.lab.e2e.scenarios.harness.Waiting.eventually;

import com.fasterxml.jackson.databind.ObjectMapper;
import com.fasterxml.jackson.databind.node.ObjectNode;
import dev.gpunode.api.Reason;
import dev.gpunode.api.policy.GpuNodePolicy;
import io.fabric8.kubernetes.api.model.GenericKubernetesResource;
import io.fabric8.kubernetes.client.dsl.Resource;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.nio.file.Files;
import java.util.List;
import java.util.Map;

/** A policy as an admin writes it: only the fields that the test sets, so that the API server's defaults apply. */
public final class TestPolicy {
    private static final ObjectMapper JSON = new ObjectMapper();

    private final NodePool pool;
    private final String name;
    private final ObjectNode document = JSON.createObjectNode();

    TestPolicy(NodePool pool, String name) {
        this.pool = pool;
        this.name = name;
        document.put("apiVersion", "gpunode.dev/v1alpha1").put("kind", "GpuNodePolicy");
        document.putObject("metadata").put("name", name);
    }

    public String name() {
        return name;
    }

    /** Sets a field under {@code spec}, such as {@code rollout.drainTimeout}. */
    public TestPolicy set(String field, Object value) {
        var path = ("spec." + field).split("\\.");
        var parent = document;
        for (int i = 0; i < path.length - 1; i++) {
            parent = parent.withObjectProperty(path[i]);
        }
        parent.set(path[path.length - 1], JSON.valueToTree(value));
        return this;
    }

    /** Removes a field directly under {@code spec}. */
    public TestPolicy unset(String field) {
        document.withObjectProperty("spec").remove(field);
        return this;
    }

    public TestPolicy workload(String workload) {
        return set("workload", workload);
    }

    /** Selects only that node of the pool. */
    public TestPolicy onlyFor(TestNode node) {
        return set("nodeSelector.matchLabels", Map.of("kubernetes.io/hostname", node.name()));
    }

    /** Makes this the only rule in {@code spec.gpus}; {@code key} is addresses, indexes or deviceIds. */
    public TestPolicy rule(String key, Object value, String workload) {
        return set("gpus", List.of(Map.of("match", Map.of(key, List.of(value)), "workload", workload)));
    }

    /** Creates or updates it. */
    public TestPolicy apply() {
        pool.client()
                .resource(JSON.convertValue(document, GenericKubernetesResource.class))
                .fieldManager("admin")
                .serverSideApply();
        return this;
    }

    /** Returns what {@code kubectl gpunode plan} says about applying it. */
    public String plan() {
        try {
            var file = Files.writeString(pool.lab().logs().resolve(name + ".json"), document.toString());
            return pool.plugin(0, "plan", "-f", file.toString());
        } catch (IOException e) {
            throw new UncheckedIOException(e);
        }
    }

    public void delete() {
        resource().delete();
    }

    public GpuNodePolicy get() {
        return resource().get();
    }

    /** Records every version from now on. */
    public History<GpuNodePolicy> watch() {
        var history = new History<GpuNodePolicy>();
        pool.afterwards(resource().watch(history)::close);
        return history;
    }

    public TestPolicy awaitReady() {
        return await(Reason.CONVERGED);
    }

    /** Waits until the Ready condition of the current generation has this reason, and says each of these things. */
    public TestPolicy await(Reason reason, String... said) {
        eventually(() -> {
            var policy = get();
            TestNode.assertReady(policy, policy.getStatus().conditions(), reason, said);
        });
        return this;
    }

    private Resource<GpuNodePolicy> resource() {
        return pool.client().resources(GpuNodePolicy.class).withName(name);
    }
}
