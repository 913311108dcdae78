package dev.gpunode.lab.e2e.kubelet;

import io.fabric8.kubernetes.api.model.DeleteOptionsBuilder;
import io.fabric8.kubernetes.api.model.Pod;
import io.fabric8.kubernetes.client.KubernetesClient;
import io.fabric8.kubernetes.client.KubernetesClientException;
import io.fabric8.kubernetes.client.readiness.Readiness;
import java.net.HttpURLConnection;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.function.UnaryOperator;
import java.util.stream.Collectors;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** Makes a node's containers match its pods, and the pods' status match the containers. Not thread-safe. */
final class PodRunner {
    private static final Logger LOG = LoggerFactory.getLogger(PodRunner.class);

    /** The last status that the API server is known to have received. */
    private record Reported(String resourceVersion, Container.State state, Container.Details details) {}

    private final KubernetesClient client;
    private final ContainerRuntime runtime;
    private final Map<String, Container> containers = new HashMap<>();
    private final Map<String, Reported> reported = new HashMap<>();
    private String lastFailure = "";

    PodRunner(KubernetesClient client, ContainerRuntime runtime) {
        this.client = client;
        this.runtime = runtime;
    }

    /** Containers keep running while the API server is down. A report that fails is retried on the next sync. */
    void sync(List<Pod> pods) {
        var present = pods.stream().map(PodRunner::uid).collect(Collectors.toSet());
        containers.forEach((uid, container) -> {
            if (!present.contains(uid)) {
                container.remove();
            }
        });
        containers.keySet().retainAll(present);
        reported.keySet().retainAll(present);
        for (var pod : pods) {
            var container = containers.computeIfAbsent(
                    uid(pod),
                    uid -> isAgent(pod)
                            ? runtime.agentContainer(pod)
                            : PullContainer.of(pod, client).orElseGet(() -> runtime.container(pod)));
            var state = shouldEnd(pod) ? container.end(pod) : run(container, pod);
            try {
                report(pod, state, container.details());
            } catch (KubernetesClientException e) {
                var failure = String.valueOf(e.getCode());
                if (!failure.equals(lastFailure)) {
                    LOG.warn(
                            "Cannot report pod {}, will retry: {}",
                            pod.getMetadata().getName(),
                            e.getMessage());
                }
                lastFailure = failure;
            }
        }
    }

    void killAll() {
        containers.values().forEach(Container::kill);
        reported.clear();
    }

    void markUnreachable(List<Pod> pods) {
        pods.forEach(pod -> updateStatus(pod, PodReport::unreachable));
    }

    /** Whether an agent pod is ready now, and the API server says so too. */
    boolean hasReadyAgent(List<Pod> pods) {
        return pods.stream()
                .filter(pod -> isAgent(pod) && pod.getMetadata().getDeletionTimestamp() == null)
                .filter(Readiness::isPodReady)
                .map(pod -> reported.get(uid(pod)))
                .anyMatch(report ->
                        report != null && report.state() instanceof Container.Running running && running.ready());
    }

    /** Removes the object, unless a finalizer keeps it or another pod has taken its name. */
    void deleteNow(Pod pod) {
        var options = new DeleteOptionsBuilder()
                .withGracePeriodSeconds(0L)
                .withNewPreconditions(null, uid(pod))
                .build();
        var metadata = pod.getMetadata();
        try {
            client.raw(
                    "/api/v1/namespaces/" + metadata.getNamespace() + "/pods/" + metadata.getName(), "DELETE", options);
        } catch (KubernetesClientException e) {
            if (!isSuperseded(e)) {
                throw e;
            }
        }
    }

    private Container.State run(Container container, Pod pod) {
        return runtime.pullImages(pod) ? container.run(pod) : new Container.Waiting("ContainerCreating", "", 0);
    }

    private void report(Pod pod, Container.State state, Container.Details details) {
        var report = new Reported(pod.getMetadata().getResourceVersion(), state, details);
        if (report.equals(reported.remove(uid(pod)))) {
            reported.put(uid(pod), report);
            return;
        }
        updateStatus(pod, latest -> PodReport.of(latest, state, details));
        var grace = pod.getMetadata().getDeletionGracePeriodSeconds();
        if (state instanceof Container.Exited && grace != null && grace > 0) {
            deleteNow(pod);
        }
        reported.put(uid(pod), report);
    }

    private void updateStatus(Pod cached, UnaryOperator<Pod> change) {
        for (var pod = cached;
                pod != null && uid(pod).equals(uid(cached));
                pod = client.resource(cached).get()) {
            var wanted = change.apply(pod);
            try {
                if (!wanted.equals(pod)) {
                    client.resource(wanted).lockResourceVersion().updateStatus();
                }
                return;
            } catch (KubernetesClientException e) {
                if (!isSuperseded(e)) {
                    throw e;
                }
            }
        }
    }

    private static boolean isSuperseded(KubernetesClientException e) {
        return e.getCode() == HttpURLConnection.HTTP_CONFLICT || e.getCode() == HttpURLConnection.HTTP_NOT_FOUND;
    }

    private static boolean shouldEnd(Pod pod) {
        boolean stubborn = "true".equals(pod.getMetadata().getAnnotations().get(LabKubelet.IGNORE_TERMINATION));
        return PodReport.hasFinished(pod) || (pod.getMetadata().getDeletionTimestamp() != null && !stubborn);
    }

    private static boolean isAgent(Pod pod) {
        return pod.getMetadata().getOwnerReferences().stream()
                .anyMatch(owner ->
                        owner.getKind().equals("DaemonSet") && owner.getName().equals(LabKubelet.AGENT));
    }

    private static String uid(Pod pod) {
        return pod.getMetadata().getUid();
    }
}
