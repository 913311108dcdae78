package dev.gpunode.operator;

import com.fasterxml.jackson.core.JsonProcessingException;
import com.fasterxml.jackson.databind.ObjectMapper;
import dev.gpunode.api.node.GpuNode;
import dev.gpunode.api.policy.Budget;
import dev.gpunode.api.policy.GpuNodePolicy;
import dev.gpunode.core.input.BadInputException;
import dev.gpunode.operator.cluster.LeanListInterceptor;
import dev.gpunode.operator.controllers.AgentSettings;
import dev.gpunode.operator.controllers.GpuNodeOperator;
import dev.gpunode.operator.operands.ImageRegistryOverride;
import dev.gpunode.runtime.ApiClients;
import dev.gpunode.runtime.HealthServer;
import dev.gpunode.runtime.Program;
import dev.gpunode.runtime.TlsDefaults;
import dev.gpunode.runtime.logs.LogSettings;
import io.fabric8.kubernetes.api.model.ListOptionsBuilder;
import io.fabric8.kubernetes.api.model.ResourceRequirements;
import io.fabric8.kubernetes.client.KubernetesClient;
import io.fabric8.kubernetes.client.KubernetesClientException;
import java.util.ArrayList;
import java.util.List;
import java.util.UUID;
import java.util.concurrent.Callable;
import java.util.function.BooleanSupplier;
import org.jspecify.annotations.Nullable;
import org.slf4j.LoggerFactory;
import picocli.CommandLine.Command;
import picocli.CommandLine.Option;

@Command(
        name = "run",
        description = "Runs the operator against the cluster that KUBECONFIG or the pod's service account names.",
        showDefaultValues = true)
final class RunCommand implements Callable<Integer> {

    /** The names are those of Kubernetes. */
    enum PullPolicy {
        Always,
        IfNotPresent,
        Never
    }

    @Option(
            names = "--namespace",
            paramLabel = "NS",
            description = "The namespace of the agents, the operands and the leader lease.")
    private String namespace = "gpunode-system";

    @Option(names = "--health-address", paramLabel = "HOST:PORT", description = "The address for /healthz and /readyz.")
    private String healthAddress = "127.0.0.1:0";

    @Option(
            names = "--metrics-address",
            paramLabel = "HOST:PORT",
            description = "The address for Prometheus /metrics. If unset, none are served.")
    private @Nullable String metricsAddress;

    @Option(names = "--agent-image", paramLabel = "IMAGE", description = "The agents' image.")
    private String image = "gpunode:" + Program.version();

    @Option(names = "--agent-pull-policy", paramLabel = "POLICY", description = "One of ${COMPLETION-CANDIDATES}.")
    private PullPolicy pullPolicy = PullPolicy.IfNotPresent;

    @Option(
            names = "--agent-pull-secret",
            paramLabel = "NAME",
            description = "A pull secret for the agents and every operand. May be repeated.")
    private List<String> pullSecrets = new ArrayList<>();

    @Option(
            names = "--agent-resources",
            paramLabel = "JSON",
            description = "The agent container's requests and limits.")
    private String resources = "{}";

    @Option(
            names = "--agent-host-path",
            paramLabel = "DIR",
            description = "The directory on each node that the agent uses as the host's root.")
    private String hostPath = "/";

    @Option(
            names = "--image-registry",
            paramLabel = "REGISTRY",
            description = "Pulls every operand image from this registry, which may include a path.")
    private String registry = "";

    @Option(
            names = "--discovery",
            arity = "1",
            paramLabel = "true|false",
            description = "Whether to search each new node for GPUs, with one short pod that runs the agents' image.")
    private boolean discovery = true;

    @Option(
            names = "--fleet-max-unavailable",
            paramLabel = "LIMIT",
            description =
                    "The maximum number of unavailable nodes of all policies together. If unset, only each policy's own limit applies.")
    private @Nullable String fleetLimit;

    @Override
    public Integer call() throws InterruptedException {
        var logs = LogSettings.of(System.getenv()).environment();
        var agents =
                new AgentSettings(namespace, image, pullPolicy.name(), pullSecrets, parsedResources(), hostPath, logs);
        var images = new ImageRegistryOverride(registry, pullSecrets);
        var limit = parsedFleetLimit();
        var identity =
                System.getenv().getOrDefault("POD_NAME", UUID.randomUUID().toString());
        TlsDefaults.install();
        try (var lean = ApiClients.createLean("gpunode-operator", json -> new LeanListInterceptor(json, namespace));
                var whole = ApiClients.create("gpunode-operator")) {
            var metrics = new OperatorMetrics();
            var operator =
                    GpuNodeOperator.create(lean, whole, agents, images, discovery, limit, identity, metrics.forSdk());
            if (metricsAddress != null) {
                metrics.serve(metricsAddress, operator.cache(), operator.leading());
            }
            var runtime = operator.sdk().getRuntimeInfo();
            BooleanSupplier ready = () -> runtime.isStarted() && runtime.allEventSourcesAreHealthy();
            BooleanSupplier alive = () -> !runtime.isStarted() || ready.getAsBoolean();
            try (var health = HealthServer.start(healthAddress, alive, ready)) {
                requireCrds(lean);
                operator.sdk().start();
                LoggerFactory.getLogger(RunCommand.class)
                        .info("Started as {}; health endpoints are on port {}", identity, health.port());
                Thread.currentThread().join();
            }
        }
        return Program.OK;
    }

    private @Nullable Budget parsedFleetLimit() {
        try {
            return fleetLimit == null
                    ? null
                    : fleetLimit.endsWith("%") ? Budget.parse(fleetLimit) : Budget.of(Long.parseLong(fleetLimit));
        } catch (IllegalArgumentException e) {
            throw new BadInputException("--fleet-max-unavailable " + Budget.EXPECTED);
        }
    }

    private ResourceRequirements parsedResources() {
        try {
            return new ObjectMapper().readValue(resources, ResourceRequirements.class);
        } catch (JsonProcessingException e) {
            throw new BadInputException("--agent-resources must be JSON such as {\"limits\":{\"memory\":\"256Mi\"}}");
        }
    }

    /** Fails with one clear line, where the SDK would print a page of stack traces. */
    private static void requireCrds(KubernetesClient client) {
        try {
            var one = new ListOptionsBuilder().withLimit(1L).build();
            client.resources(GpuNodePolicy.class).list(one);
            client.resources(GpuNode.class).list(one);
        } catch (KubernetesClientException e) {
            throw new IllegalStateException(
                    ApiClients.isGone(e)
                            ? "the cluster lacks gpunode's CRDs; apply the YAML files in crds/"
                            : "cannot use the cluster at " + client.getMasterUrl() + ": " + ApiClients.describe(e)
                                    + "; check KUBECONFIG and RBAC");
        }
    }
}
