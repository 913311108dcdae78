package dev.gpunode.lab.e2e.realcluster;

import dev.gpunode.core.input.BadInputException;
import dev.gpunode.lab.e2e.controlplane.AuditLog;
import dev.gpunode.lab.e2e.controlplane.ControlPlane;
import dev.gpunode.lab.process.Children;
import dev.gpunode.lab.process.Loopback;
import dev.gpunode.lab.process.PrivateFiles;
import dev.gpunode.lab.programs.ProgramFinder;
import dev.gpunode.lab.simulator.host.Hardware;
import io.fabric8.kubernetes.api.model.Pod;
import io.fabric8.kubernetes.client.KubernetesClient;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.StandardCopyOption;
import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.Deque;
import java.util.List;
import java.util.Map;
import java.util.UUID;
import java.util.function.Consumer;
import org.apache.commons.io.FileUtils;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** The lab's control plane with {@link RealNode}s, which hold gpunode's image. Nothing is installed in it. */
public final class RealCluster implements AutoCloseable {
    /** An image with busybox's programs on its PATH, which sleeps until SIGTERM. It is also every pod's sandbox. */
    public static final String BUSYBOX = "registry.invalid/busybox:lab";

    private static final Logger LOG = LoggerFactory.getLogger(RealCluster.class);
    private static final String STAND_IN_DOCKERFILE = """
            FROM scratch
            COPY . /
            ENV PATH=/usr/bin:/bin
            CMD ["sh", "-c", "trap 'exit 0' TERM; sleep infinity & wait"]
            """;

    private final Deque<AutoCloseable> resources;
    private final Site site;
    private final List<RealNode> nodes = new ArrayList<>();

    private RealCluster(Path source, Path logs, Deque<AutoCloseable> resources) throws IOException {
        this.resources = resources;
        var image = source.resolve("target/gpunode-image.tar");
        if (!Files.exists(image)) {
            throw new BadInputException(image + " is missing; run make image");
        }
        var programs = programs(source);
        var finder = new ProgramFinder(System.getenv(), message -> LOG.info("{}", message));
        FileUtils.deleteDirectory(logs.toFile());
        Files.createDirectories(logs);

        var state = StateDirectory.create();
        resources.push(state);
        var plane = ControlPlane.launch(new ControlPlane.Options(
                finder.servers(), state.path().resolve("control-plane"), logs, List.of(), List.of("10.96.0.1")));
        resources.push(plane);
        var children = new Children(state.path());
        resources.push(children);
        site = new Site(source, programs, state, logs, plane, children);

        plane.superuser(ControlPlane.ADMIN).writeKubeconfig(site.file("kubeconfig"));
        var relay = Command.of(site.program("socat"), "UNIX-LISTEN:" + site.file("api") + ",fork,backlog=64")
                .with("TCP4:" + Loopback.ADDRESS + ":" + plane.port() + ",nodelay");
        children.start("The nodes' relay", relay.line(), Map.of(), logs.resolve("relay.log"));
        Files.createDirectory(site.file("nodes"));
        Files.copy(image, Files.createDirectory(site.file("images")).resolve("gpunode.tar"));
        addImage(BUSYBOX, Map.of());
    }

    /**
     * Returns when the API is served. There is no node yet.
     *
     * @param source the repository's root, after {@code make image}
     * @param logs a directory that is emptied now, and stays afterwards
     */
    public static RealCluster start(Path source, Path logs) {
        var resources = new ArrayDeque<AutoCloseable>();
        try {
            return new RealCluster(source.toAbsolutePath(), logs.toAbsolutePath(), resources);
        } catch (IOException | RuntimeException e) {
            var failure = new IllegalStateException("The cluster did not start: " + e.getMessage(), e);
            closeAll(resources).forEach(failure::addSuppressed);
            throw failure;
        }
    }

    /** The directory whose {@code bin} has Helm, kubectl and the nodes' programs. The first call downloads them. */
    static Path programs(Path source) {
        return Path.of(Command.of(source.resolve("lab/cluster/programs.sh")).run());
    }

    /** Returns at once, while the node starts. A name can be used once. */
    public RealNode addNode(String name, Hardware hardware, Map<String, String> labels) {
        try {
            var node = new RealNode(site, name, nodes.size() + 1, hardware, labels);
            nodes.add(node);
            resources.push(node::stop);
            return node;
        } catch (IOException e) {
            throw new UncheckedIOException("Cannot add node " + name, e);
        }
    }

    public List<RealNode> nodes() {
        return nodes.stream().filter(RealNode::isRunning).toList();
    }

    /** Gives every node, also later ones, an image like {@link #BUSYBOX} with these executable files, by path. */
    public void addImage(String name, Map<String, String> scripts) {
        importImage(buildImage(name, scripts, root -> {}));
    }

    /** Gives every node, also later ones, the images in an archive. */
    public void importImage(Path archive) {
        try {
            var copy = Files.copy(archive, site.file(UUID.randomUUID() + ".tar"));
            var shared =
                    Files.move(copy, site.file("images").resolve(copy.getFileName()), StandardCopyOption.ATOMIC_MOVE);
            nodes().forEach(node -> node.awaitReady().ctr().run("images", "import", shared));
        } catch (IOException e) {
            throw new UncheckedIOException("Cannot share the images in " + archive, e);
        }
    }

    /** As {@link #addImage}, for one node. */
    public void addImage(RealNode node, String name, Map<String, String> scripts) {
        var archive = buildImage(name, scripts, root -> {});
        node.awaitReady().ctr().run("images", "import", archive);
    }

    /** Gives one node an image like {@link #BUSYBOX}, with the files that {@code fill} adds to its root directory. */
    public void addImage(RealNode node, String name, Consumer<Path> fill) {
        var archive = buildImage(name, Map.of(), fill);
        node.awaitReady().ctr().run("images", "import", archive);
    }

    private Path buildImage(String name, Map<String, String> scripts, Consumer<Path> fill) {
        try {
            var root = Files.createTempDirectory(site.state().path(), "image-");
            var bin = Files.createDirectory(root.resolve("bin"));
            var busybox = Files.copy(site.program("busybox"), bin.resolve("busybox"));
            for (var applet : Command.of(busybox).run("--list").lines().toList()) {
                if (!applet.equals("busybox")) {
                    Files.createSymbolicLink(bin.resolve(applet), Path.of("busybox"));
                }
            }
            for (var script : scripts.entrySet()) {
                var file = root.resolve("./" + script.getKey()).normalize();
                Files.createDirectories(file.getParent());
                Files.deleteIfExists(file);
                Command.of("chmod", "755").run(Files.writeString(file, script.getValue()));
            }
            fill.accept(root);
            var archive = site.file(UUID.randomUUID() + ".tar");
            var dockerfile = Files.writeString(Path.of(root + ".Dockerfile"), STAND_IN_DOCKERFILE);
            Command.of("buildah", "--storage-driver=vfs", "--root", site.file("buildah"))
                    .with("--runroot", site.file("buildah/run"), "build", "--quiet", "--isolation=chroot")
                    .run("--file", dockerfile, "--tag", "docker-archive:" + archive + ":" + name, root);
            return archive;
        } catch (IOException e) {
            throw new UncheckedIOException("Cannot make the image " + name, e);
        }
    }

    /** kubectl, as the admin. */
    public Command kubectl() {
        return kubectl(site.file("kubeconfig"));
    }

    /** kubectl, with a token that is bound to the pod, like the one in its containers. */
    public Command kubectlAs(Pod pod) {
        var about = pod.getMetadata();
        return kubectlWithToken(kubectl()
                .with("create", "token", pod.getSpec().getServiceAccountName(), "-n", about.getNamespace())
                .run("--bound-object-kind=Pod", "--bound-object-name=" + about.getName()));
    }

    public Command kubectlWithToken(String token) {
        var kubeconfig = PrivateFiles.write(site.file(UUID.randomUUID() + ".kubeconfig"), """
                {"apiVersion": "v1", "kind": "Config", "current-context": "lab",
                 "contexts": [{"name": "lab", "context": {"cluster": "lab", "user": "token"}}],
                 "clusters": [{"name": "lab", "cluster": {"server": "%s", "certificate-authority-data": "%s"}}],
                 "users": [{"name": "token", "user": {"token": "%s"}}]}
                """.formatted(
                        client().getMasterUrl(), client().getConfiguration().getCaCertData(), token));
        return kubectl(kubeconfig);
    }

    /** Helm, as the admin. */
    public Command helm() {
        return Command.of(site.program("helm"))
                .setting("HOME", site.file("home"))
                .setting("KUBECONFIG", site.file("kubeconfig"));
    }

    /** The admin's client. */
    public KubernetesClient client() {
        return site.plane().client();
    }

    public AuditLog audit() {
        return site.plane().audit();
    }

    /** Returns when nothing of the cluster is left but its logs. */
    @Override
    public void close() {
        var problems = closeAll(resources);
        if (!problems.isEmpty()) {
            var failure = new IllegalStateException("The cluster did not stop cleanly");
            problems.forEach(failure::addSuppressed);
            throw failure;
        }
    }

    StateDirectory state() {
        return site.state();
    }

    private Command kubectl(Path kubeconfig) {
        return Command.of(site.program("kubectl"))
                .setting("HOME", site.file("home"))
                .setting("KUBECONFIG", kubeconfig);
    }

    private static List<Exception> closeAll(Deque<AutoCloseable> resources) {
        var problems = new ArrayList<Exception>();
        while (!resources.isEmpty()) {
            try {
                resources.pop().close();
            } catch (Exception e) {
                problems.add(e);
            }
        }
        return problems;
    }
}
