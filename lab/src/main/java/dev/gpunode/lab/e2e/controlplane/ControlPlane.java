package dev.gpunode.lab.e2e.controlplane;

import dev.gpunode.lab.process.Child;
import dev.gpunode.lab.process.Children;
import dev.gpunode.lab.process.Directories;
import dev.gpunode.lab.process.Loopback;
import dev.gpunode.lab.process.PrivateFiles;
import dev.gpunode.lab.process.Wait;
import dev.gpunode.lab.programs.ServerPrograms;
import io.fabric8.kubernetes.api.model.apiextensions.v1.CustomResourceDefinition;
import io.fabric8.kubernetes.client.KubernetesClient;
import io.fabric8.kubernetes.client.KubernetesClientBuilder;
import io.fabric8.kubernetes.client.KubernetesClientException;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.attribute.PosixFilePermissions;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.concurrent.ConcurrentHashMap;
import java.util.function.BooleanSupplier;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/** A real etcd, API server, controller manager and scheduler, with no node. It needs no privilege. Thread-safe. */
public final class ControlPlane implements AutoCloseable {
    public static final String ADMIN = "admin";

    private static final Duration START_LIMIT = Duration.ofMinutes(2);
    private static final String ETCD = "etcd";
    private static final String API_SERVER = "kube-apiserver";
    private static final String CONTROLLER_MANAGER = "kube-controller-manager";
    private static final String SCHEDULER = "kube-scheduler";

    /**
     * What to run, and where.
     *
     * @param state a directory that does not exist yet; it is removed on close
     * @param definitions the YAML of CRDs. They are installed before the garbage collector starts, which would
     *     otherwise notice them up to 30 s late
     * @param otherHosts further names and addresses for the server's certificate, such as the one by which a virtual
     *     machine reaches this machine's loopback
     * @param featureGates as NAME=true or NAME=false, for the API server, the controller manager and the scheduler
     */
    public record Options(
            ServerPrograms programs,
            Path state,
            Path logs,
            List<String> definitions,
            List<String> otherHosts,
            List<String> featureGates) {
        public Options(
                ServerPrograms programs, Path state, Path logs, List<String> definitions, List<String> otherHosts) {
            this(programs, state, logs, definitions, otherHosts, List.of());
        }

        public Options(ServerPrograms programs, Path state, Path logs) {
            this(programs, state, logs, List.of(), List.of());
        }
    }

    private final Path state;
    private final Path logs;
    private final Children children;
    private final ServerCommands commands;
    private final AuditLog audit;
    private final Authority authority = new Authority();
    private final Map<String, Child> running = new ConcurrentHashMap<>();
    private volatile @Nullable KubernetesClient client;

    private ControlPlane(Options options) {
        state = options.state().toAbsolutePath();
        logs = options.logs().toAbsolutePath();
        commands = new ServerCommands(
                options.programs(), Loopback.freePort(), logs.resolve("audit.log"), options.featureGates());
        audit = new AuditLog(commands.auditLog());
        try {
            Files.createDirectories(state.getParent());
            Files.createDirectory(
                    state, PosixFilePermissions.asFileAttribute(PosixFilePermissions.fromString("rwx------")));
            Files.deleteIfExists(commands.auditLog());
        } catch (IOException e) {
            throw new UncheckedIOException("Cannot create " + state, e);
        }
        children = new Children(state);
    }

    /** Returns when pods can be created. A failure names the program, quotes its log and leaves nothing running. */
    public static ControlPlane start(Options options) {
        var plane = launch(options);
        try {
            plane.awaitControllers();
            return plane;
        } catch (RuntimeException e) {
            plane.close();
            throw e;
        }
    }

    /** As {@link #start}, but returns as soon as the API is served, while the controllers are still starting. */
    public static ControlPlane launch(Options options) {
        return launch(options, true);
    }

    /** etcd and the API server alone. */
    public static ControlPlane startApiOnly(Options options) {
        return launch(options, false);
    }

    private static ControlPlane launch(Options options, boolean controllers) {
        var plane = new ControlPlane(options);
        try {
            plane.boot(options, controllers);
            return plane;
        } catch (RuntimeException e) {
            plane.close();
            throw e;
        }
    }

    public void awaitControllers() {
        await(
                CONTROLLER_MANAGER,
                () -> client().serviceAccounts().withName("default").get() != null);
    }

    /** The admin's client, which is closed with the control plane. */
    public KubernetesClient client() {
        var current = client;
        if (current == null) {
            throw new IllegalStateException("The control plane has not started");
        }
        return current;
    }

    /** A user who may do anything. */
    public Account superuser(String name) {
        return user(name, List.of("system:masters"));
    }

    /** A user who may do what RBAC grants. */
    public Account user(String name, List<String> groups) {
        return new Account(Loopback.ADDRESS, port(), authority.certificate(), authority.client(name, groups));
    }

    public int port() {
        return commands.port();
    }

    public AuditLog audit() {
        return audit;
    }

    /** Throws the failure of a program that has exited by itself. */
    public void requireRunning() {
        for (var name : List.of(ETCD, API_SERVER, CONTROLLER_MANAGER, SCHEDULER)) {
            var child = running.get(name);
            if (child != null) {
                child.requireAlive();
            }
        }
    }

    /** SIGKILL. What is stored stays. */
    public synchronized void stopApiServer() {
        var server = running.remove(API_SERVER);
        if (server != null) {
            server.kill();
        }
    }

    /** Stops the controller manager and the scheduler permanently. */
    public synchronized void stopControllers() {
        Stream.of(CONTROLLER_MANAGER, SCHEDULER)
                .map(running::remove)
                .filter(Objects::nonNull)
                .forEach(Child::kill);
    }

    /** Starts it again on the same port, and returns when it is ready. */
    public synchronized void startApiServer() {
        if (!running.containsKey(API_SERVER)) {
            run(API_SERVER, commands.apiServer());
        }
        awaitApiServer();
    }

    @Override
    public void close() {
        var current = client;
        if (current != null) {
            current.close();
        }
        children.close();
        try {
            Directories.delete(state);
        } catch (IOException e) {
            throw new UncheckedIOException("Cannot remove " + state, e);
        }
    }

    private void boot(Options options, boolean controllers) {
        run(ETCD, commands.etcd());
        writeServerFiles(options.otherHosts());
        // An API server that finds no etcd backs off for a second or more.
        await(ETCD, () -> Files.exists(state.resolve(ServerCommands.ETCD_SOCKET)));
        run(API_SERVER, commands.apiServer());

        // This JVM's slow first steps overlap with the API server's.
        var admin = new KubernetesClientBuilder()
                .withConfig(superuser(ADMIN).config())
                .build();
        client = admin;
        var definitions = options.definitions().stream()
                .map(yaml -> admin.getKubernetesSerialization().unmarshal(yaml, CustomResourceDefinition.class))
                .toList();
        superuser("system:kube-controller-manager")
                .writeKubeconfig(state.resolve(ServerCommands.CONTROLLER_MANAGER_KUBECONFIG));
        superuser("system:kube-scheduler").writeKubeconfig(state.resolve(ServerCommands.SCHEDULER_KUBECONFIG));
        awaitApiServer();

        if (controllers) {
            run(SCHEDULER, commands.scheduler());
        }
        definitions.forEach(definition -> admin.resource(definition).create());
        definitions.forEach(definition -> await(API_SERVER, () -> isEstablished(definition)));
        if (controllers) {
            run(CONTROLLER_MANAGER, commands.controllerManager());
        }
    }

    private void writeServerFiles(List<String> otherHosts) {
        var hosts = new ArrayList<>(List.of(Loopback.ADDRESS, "localhost"));
        hosts.addAll(otherHosts);
        var server = authority.server(hosts);
        var tokens = Authority.signingKeys();
        Map.of(
                        ServerCommands.AUTHORITY, authority.certificate(),
                        ServerCommands.SERVER_CERTIFICATE, server.certificate(),
                        ServerCommands.SERVER_KEY, server.key(),
                        ServerCommands.TOKEN_PUBLIC_KEY, tokens.publicKey(),
                        ServerCommands.TOKEN_KEY, tokens.privateKey(),
                        ServerCommands.AUDIT_POLICY, AuditLog.POLICY)
                .forEach((file, content) -> PrivateFiles.write(state.resolve(file), content));
    }

    private void awaitApiServer() {
        await(API_SERVER, () -> "ok".equals(client().raw("/readyz")));
    }

    private boolean isEstablished(CustomResourceDefinition definition) {
        var status = client().resource(definition).require().getStatus();
        return status != null
                && status.getConditions() != null
                && status.getConditions().stream()
                        .anyMatch(condition -> condition.getType().equals("Established")
                                && condition.getStatus().equals("True"));
    }

    private void run(String name, List<String> command) {
        // Start-up mostly allocates memory, so fewer garbage collections save CPU time at the cost of some memory.
        // The limit matters only to the benchmark's largest fleet.
        var collector = Map.of("GOGC", "300", "GOMEMLIMIT", "9GiB");
        running.put(name, children.start(name, command, collector, logs.resolve(name + ".log")));
    }

    private void await(String name, BooleanSupplier condition) {
        Wait.until(
                () -> {
                    requireRunning();
                    try {
                        return condition.getAsBoolean();
                    } catch (KubernetesClientException notServingYet) {
                        return false;
                    }
                },
                START_LIMIT,
                () -> {
                    var child = running.get(name);
                    return child == null
                            ? new IllegalStateException(name + " is stopped")
                            : child.notReadyAfter(START_LIMIT);
                });
    }
}
