package dev.gpunode.lab.programs;

import java.io.File;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.function.Consumer;
import java.util.stream.Stream;

/** Looks in {@code KUBEBUILDER_ASSETS}, then on {@code PATH}, then in the user's cache, which it fills on first use. */
public final class ProgramFinder {
    private static final List<String> KUBERNETES_SERVERS =
            List.of(Installer.API_SERVER, Installer.CONTROLLER_MANAGER, Installer.SCHEDULER);

    private final Map<String, String> environment;
    private final Consumer<String> progress;
    private final List<Path> assets;
    private final List<Path> path;
    private final ProgramCache cache;

    public ProgramFinder(Map<String, String> environment, Consumer<String> progress) {
        this.environment = Map.copyOf(environment);
        this.progress = progress;
        assets = directories(environment.getOrDefault("KUBEBUILDER_ASSETS", ""));
        path = directories(environment.getOrDefault("PATH", ""));
        var name = "kubernetes-" + Installer.KUBERNETES_VERSION + "-" + architecture();
        cache = new ProgramCache(cacheDirectory(environment).resolve(name), progress);
    }

    /**
     * The three Kubernetes servers must come from one place. A scheduler that is newer than its API server waits forever
     * for resources that are not served, and envtest's directory has only an API server.
     */
    public ServerPrograms servers() {
        var directories = Stream.of(assets, path)
                .filter(place -> KUBERNETES_SERVERS.stream()
                        .allMatch(name -> find(place, name).isPresent()))
                .findFirst()
                .orElse(List.of());
        var servers = KUBERNETES_SERVERS.stream()
                .map(name -> find(directories, name).orElseGet(() -> cached(name)))
                .toList();
        return new ServerPrograms(anywhere(Installer.ETCD), servers.get(0), servers.get(1), servers.get(2));
    }

    public Path kubectl() {
        return anywhere(Installer.KUBECTL);
    }

    /** Where kubectl is, if a user's shell would not find it and it need not be installed first. */
    public Optional<Path> kubectlOffPath() {
        if (find(path, Installer.KUBECTL).isPresent()) {
            return Optional.empty();
        }
        return find(assets, Installer.KUBECTL)
                .or(() -> Optional.of(cache.program(Installer.KUBECTL)).filter(Files::isExecutable));
    }

    /** The CPU architecture, as Go names it. */
    static String architecture() {
        var name = System.getProperty("os.arch");
        return name.equals("aarch64") ? "arm64" : name;
    }

    private Path anywhere(String name) {
        return find(assets, name).or(() -> find(path, name)).orElseGet(() -> cached(name));
    }

    private Path cached(String name) {
        var installers = new ArrayList<Installer>();
        Stream.of("micromamba", "mamba", "conda")
                .flatMap(tool -> find(path, tool).stream())
                .forEach(tool -> installers.add(new CondaInstaller(tool, environment, progress)));
        installers.add(new ReleaseInstaller(environment, architecture(), progress));
        cache.ensureInstalled(installers);
        return cache.program(name);
    }

    private static Optional<Path> find(List<Path> directories, String name) {
        return directories.stream()
                .map(directory -> directory.resolve(name))
                .filter(file -> Files.isRegularFile(file) && Files.isExecutable(file))
                .findFirst();
    }

    private static List<Path> directories(String list) {
        return Stream.of(list.split(File.pathSeparator, -1))
                .filter(entry -> !entry.isEmpty())
                .map(entry -> Path.of(entry).toAbsolutePath())
                .toList();
    }

    /** The directory in which the lab keeps slow downloads and builds. */
    public static Path cacheDirectory(Map<String, String> environment) {
        return cacheHome(environment).resolve("gpunode");
    }

    private static Path cacheHome(Map<String, String> environment) {
        var chosen = Path.of(environment.getOrDefault("XDG_CACHE_HOME", ""));
        if (chosen.isAbsolute()) {
            return chosen;
        }
        var home = environment.getOrDefault("HOME", "");
        return Path.of(home.isEmpty() ? System.getProperty("user.home") : home, ".cache")
                .toAbsolutePath();
    }
}
