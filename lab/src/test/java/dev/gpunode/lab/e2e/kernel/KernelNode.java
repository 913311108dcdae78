package dev.gpunode.lab.e2e.kernel;

import static dev.gpunode.lab.e2e.kernel.GuestKernel.NVIDIA;
import static dev.gpunode.lab.e2e.kernel.GuestKernel.PERSISTENCED;
import static dev.gpunode.lab.e2e.kernel.GuestKernel.SOUND;
import static dev.gpunode.lab.e2e.kernel.GuestKernel.VFIO;
import static org.assertj.core.api.Assertions.assertThat;

import dev.gpunode.api.Condition;
import dev.gpunode.api.Reason;
import dev.gpunode.api.node.AgentReport;
import dev.gpunode.api.node.GpuNode;
import dev.gpunode.api.node.PastTransition;
import dev.gpunode.api.policy.GpuNodePolicy;
import dev.gpunode.core.journal.Journal;
import dev.gpunode.lab.e2e.guest.Gate;
import dev.gpunode.lab.e2e.guest.Guest;
import dev.gpunode.lab.e2e.guest.GuestNode;
import dev.gpunode.lab.e2e.guest.GuestOptions;
import dev.gpunode.lab.e2e.guest.GuestPodScript;
import dev.gpunode.lab.e2e.guest.Guests;
import dev.gpunode.lab.e2e.local.Lab;
import io.fabric8.kubernetes.api.model.Node;
import io.fabric8.kubernetes.api.model.Pod;
import io.fabric8.kubernetes.api.model.Taint;
import io.fabric8.kubernetes.client.KubernetesClient;
import io.fabric8.kubernetes.client.dsl.Resource;
import io.fabric8.kubernetes.client.dsl.base.PatchContext;
import io.fabric8.kubernetes.client.dsl.base.PatchType;
import java.time.Duration;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.stream.Stream;
import org.awaitility.Awaitility;
import org.awaitility.core.ThrowingRunnable;

/** A guest in the lab's cluster, with a policy of its own: what an admin can do to it, and see of it. */
final class KernelNode implements AutoCloseable {
    static final String DCGM = "nvidia.com/gpu.deploy.dcgm";

    private static final String NVSM = "nvidia.com/gpu.deploy.nvsm";
    private static final String PAUSED = "paused-for-gpunode";
    private static final String JOURNAL = "gpunode.dev/journal";
    private static final String TAINT = "gpunode.dev/transition";
    private static final Map<String, String> LABELS = Map.of(DCGM, "true", NVSM, "custom-value");
    private static final Duration LIMIT = Duration.ofSeconds(Long.getLong("gpunode.patience", 300));

    /** Longer than an idle agent's period, so that it looks at its host at least once. */
    private static final Duration WINDOW = Duration.ofSeconds(6);

    private static final AtomicInteger COUNT = new AtomicInteger();

    private final KubernetesClient client;
    private final GuestNode machine;
    private final List<String> mountsAtBoot;
    private final String firmwarePathAtBoot;

    KernelNode(Lab lab) {
        this(lab, GuestOptions.standard(), "");
    }

    /** @param setup a script that runs in each boot */
    KernelNode(Lab lab, GuestOptions options, String setup) {
        client = lab.client();
        machine = Guests.join(lab.controlPlane(), "guest-" + COUNT.incrementAndGet(), LABELS, options, setup);
        mountsAtBoot = kernel().mounts();
        firmwarePathAtBoot = kernel().firmwarePath();
    }

    static void eventually(ThrowingRunnable assertion) {
        Awaitility.await()
                .pollInSameThread()
                .pollInterval(Duration.ofSeconds(1))
                .pollDelay(Duration.ZERO)
                .atMost(LIMIT)
                .untilAsserted(assertion);
    }

    /** Asserts that something stays true for one idle period of the agent. */
    static void throughout(Runnable assertion) {
        long end = System.nanoTime() + WINDOW.toNanos();
        Awaitility.await()
                .pollInSameThread()
                .pollInterval(Duration.ofSeconds(1))
                .atMost(LIMIT)
                .until(() -> {
                    assertion.run();
                    return System.nanoTime() - end > 0;
                });
    }

    String name() {
        return machine.name();
    }

    GuestNode machine() {
        return machine;
    }

    Guest guest() {
        return machine.guest();
    }

    Gate gate() {
        return machine.gate();
    }

    GuestKernel kernel() {
        return new GuestKernel(guest());
    }

    List<String> mountsAtBoot() {
        return mountsAtBoot;
    }

    String firmwarePathAtBoot() {
        return firmwarePathAtBoot;
    }

    /** Returns the pid of the agent's child process that the gate blocks. */
    int awaitArrival() {
        return gate().awaitArrival(LIMIT);
    }

    void label(String key, String value) {
        var patch = Map.of("metadata", Map.of("labels", Map.of(key, value)));
        client.nodes()
                .withName(name())
                .patch(
                        PatchContext.of(PatchType.JSON_MERGE),
                        client.getKubernetesSerialization().asJson(patch));
    }

    /** A pod that is given a GPU, and that no controller would start again. */
    Resource<Pod> runBarePod(String image, GuestPodScript program) {
        machine.imitate(image, pod -> program);
        var pod = client.pods()
                .inNamespace("default")
                .resource(client.getKubernetesSerialization().unmarshal("""
                        apiVersion: v1
                        kind: Pod
                        metadata: {name: %1$s}
                        spec:
                          nodeName: %2$s
                          containers: [{name: main, image: %1$s, resources: {limits: {nvidia.com/gpu: 1}}}]
                        """.formatted(image, name()), Pod.class));
        pod.create();
        return client.pods().inNamespace("default").withName(image);
    }

    void apply(Policy policy) {
        machine.awaitAgent();
        client.resource(policy.yaml(name())).fieldManager("admin").serverSideApply();
    }

    /** Puts every card on VFIO, whatever the previous test has left. */
    void givenPassthrough() {
        apply(Policy.TAKE_OVER);
        awaitConverged();
        kernel().assertEveryCardOn(VFIO, VFIO);
    }

    /** Puts the GPUs on a host driver whose daemon holds them, whatever the previous test has left. */
    void givenHostDriver() {
        guest().check("install-host-driver");
        apply(Policy.CONTAINER);
        awaitConverged();
        guest().check("systemctl start " + PERSISTENCED);
        kernel().assertEveryCardOn(NVIDIA, SOUND);
    }

    /** Waits until the node's Ready condition, for the policy as it is now, has this reason and says these things. */
    void await(Reason reason, String... said) {
        eventually(() -> {
            // No test expects a transition to fail, so waiting longer would only waste time.
            Optional.ofNullable(gpuNode().get())
                    .flatMap(gpuNode -> Condition.find(gpuNode.getStatus().conditions(), "Ready"))
                    .filter(ready -> ready.reason().equals(Reason.TRANSITION_FAILED.toString()))
                    .ifPresent(ready -> {
                        throw new IllegalStateException(ready.message());
                    });
            assertReason(reason, said);
        });
    }

    void assertReason(Reason reason, String... said) {
        var policy = client.resources(GpuNodePolicy.class).withName(name()).require();
        var gpuNode = gpuNode().get();
        assertThat(gpuNode).isNotNull();
        assertThat(policy.getStatus().observedGeneration())
                .isEqualTo(policy.getMetadata().getGeneration());
        assertThat(gpuNode.getSpec().revision()).isEqualTo(policy.getStatus().revision());
        assertThat(Condition.find(gpuNode.getStatus().conditions(), "Ready")).hasValueSatisfying(ready -> {
            assertThat(ready.observedGeneration())
                    .isEqualTo(gpuNode.getMetadata().getGeneration());
            assertThat(ready.reason()).as(ready.message()).isEqualTo(reason.toString());
            assertThat(ready.isTrue()).isEqualTo(reason == Reason.CONVERGED);
            Stream.of(said).forEach(words -> assertThat(ready.message()).contains(words));
        });
    }

    void awaitConverged() {
        await(Reason.CONVERGED);
        assertReleased();
    }

    /** The labels have their original values, and there is no journal and no taint. */
    void assertReleased() {
        var node = node();
        assertThat(node.getMetadata().getLabels()).containsAllEntriesOf(LABELS).doesNotContainValue(PAUSED);
        assertThat(node.getMetadata().getAnnotations()).doesNotContainKey(JOURNAL);
        assertThat(node.getSpec().getTaints()).extracting(Taint::getKey).doesNotContain(TAINT);
    }

    /** Both labels are paused, and an acting journal has their original values. */
    Journal assertPaused() {
        var metadata = node().getMetadata();
        assertThat(metadata.getLabels()).containsEntry(DCGM, PAUSED).containsEntry(NVSM, PAUSED);
        var journal =
                Journal.read(metadata.getAnnotations().get(JOURNAL)).readable().orElseThrow();
        assertThat(journal.labels()).containsAllEntriesOf(LABELS);
        assertThat(journal.acting()).isTrue();
        return journal;
    }

    void assertSucceeded(Journal journal) {
        assertThat(report().history())
                .filteredOn(past -> past.id().equals(journal.id()))
                .extracting(PastTransition::outcome)
                .containsExactly(PastTransition.Outcome.SUCCEEDED);
    }

    /** The node keeps reporting this reason, with nothing paused and no call after {@code calls}. */
    void assertRefuses(List<String> calls, Reason reason, String... said) {
        await(reason, said);
        throughout(() -> {
            assertReason(reason, said);
            assertReleased();
        });
        assertThat(gate().calls()).isEqualTo(calls);
    }

    AgentReport report() {
        return gpuNode().require().getStatus().report();
    }

    Resource<GpuNode> gpuNode() {
        return client.resources(GpuNode.class).withName(name());
    }

    String describe() {
        return String.join(
                "\n",
                client.getKubernetesSerialization().asJson(gpuNode().get()),
                machine.agentLog(),
                guest().run(
                                "ps -o pid,stat,args | grep -v ']$' | cut -c-150; dmesg | tail; cut -d' ' -f1,2,5,7,8 /proc/1/mountinfo")
                        .output());
    }

    @Override
    public void close() {
        try (machine) {
            client.resources(GpuNodePolicy.class).withName(name()).delete();
        }
    }

    private Node node() {
        return client.nodes().withName(name()).require();
    }
}
