package dev.gpunode.agent.host;

import dev.gpunode.api.policy.HostPaths;
import dev.gpunode.core.host.Containerd;
import dev.gpunode.core.host.Containerd.Distribution;
import dev.gpunode.core.host.ContainerdConfig;
import dev.gpunode.core.nvidia.Patterns;
import java.io.UncheckedIOException;
import java.util.List;
import java.util.Optional;
import java.util.regex.Pattern;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/** Finds the containerd that the kubelet uses. A host may have a second one, such as Docker's, or the files of an earlier one. */
record ContainerdFinder(HostFiles files, HostPaths paths) {
    private static final List<Distribution> EMBEDDED =
            List.of(Distribution.K3S, Distribution.RKE2, Distribution.K0S, Distribution.MICROK8S);
    private static final String RANCHER_DIRECTORY = "/agent/etc/containerd/";
    private static final String TALOS_MERGED = "/etc/cri/conf.d/cri.toml";

    /** The files in which kubeadm sets the kubelet's runtime, in order of precedence. */
    private static final List<String> KUBELET_FILES =
            List.of("kubeadm-flags.env", "instance-config.yaml", "config.yaml");

    private static final Pattern ENDPOINT = Pattern.compile(
            "(?m)(?:--container-runtime-endpoint[= ]|^containerRuntimeEndpoint: *)[\"']?(?:unix://)?(/[^\\s\"']+)");

    private record Place(
            Distribution distribution,
            String mainFile,
            @Nullable String doubt) {
        static Place of(Distribution distribution) {
            return new Place(distribution, distribution.mainFile(), null);
        }
    }

    Containerd find() {
        var place = Place.of(Distribution.PLAIN);
        try {
            place = paths.containerdConfig() == null ? search() : named(paths.containerdConfig());
            return at(place, new ContainerdConfigReader(files).read(place.mainFile), null, fixedTemplate(place));
        } catch (UncheckedIOException e) {
            return at(place, ContainerdConfig.NONE, e.getMessage(), false);
        }
    }

    private Containerd at(Place place, ContainerdConfig config, @Nullable String problem, boolean fixedTemplate) {
        var socket = isSocketNamed() ? paths.containerdSocket() : place.distribution.socket();
        return new Containerd(place.distribution, place.mainFile, socket, config, problem, place.doubt, fixedTemplate);
    }

    /** NVIDIA's instructions name templates and drop-in files. They identify the distribution, but are not its main file. */
    private static Place named(String file) {
        if (file.contains(RANCHER_DIRECTORY)) {
            var directory = file.substring(0, file.indexOf(RANCHER_DIRECTORY)) + RANCHER_DIRECTORY;
            return new Place(
                    file.contains("rke2") ? Distribution.RKE2 : Distribution.K3S, directory + "config.toml", null);
        }
        if (file.startsWith("/etc/k0s/")) {
            return Place.of(Distribution.K0S);
        }
        if (file.startsWith("/var/snap/microk8s/")) {
            return Place.of(Distribution.MICROK8S);
        }
        return new Place(file.startsWith("/etc/cri/") ? Distribution.TALOS : Distribution.PLAIN, file, null);
    }

    private Place search() {
        var talosFiles = Stream.of(Distribution.TALOS.mainFile(), TALOS_MERGED);
        var talos = talosFiles.filter(files::exists).findFirst();
        if (talos.isPresent()) {
            return new Place(Distribution.TALOS, talos.get(), null);
        }
        var running = EMBEDDED.stream()
                .filter(known -> isSocketNamed()
                        ? isSame(known.socket(), paths.containerdSocket())
                        : files.exists(known.socket()))
                .toList();
        // With no socket at all, the host is a copy or is still starting.
        boolean plainRuns = isSocketNamed() || files.exists(Distribution.PLAIN.socket());
        var found = (running.isEmpty() && !plainRuns ? EMBEDDED : running)
                .stream().filter(this::isConfigured).toList();
        if (found.size() > 1) {
            var titles = found.stream().map(Distribution::title).collect(Collectors.joining(" and "));
            return new Place(found.get(0), found.get(0).mainFile(), titles + " each have a containerd there");
        }
        if (found.size() == 1) {
            return Place.of(found.get(0));
        }
        var doubt = running.isEmpty()
                ? otherEndpoint().map(socket -> "the kubelet is set to use " + socket)
                : Optional.of(
                        "the containerd at " + running.get(0).socket() + " has no configuration in its usual place");
        return new Place(Distribution.PLAIN, Distribution.PLAIN.mainFile(), doubt.orElse(null));
    }

    private boolean isConfigured(Distribution distribution) {
        return files.exists(distribution.mainFile())
                || (distribution == Distribution.MICROK8S && files.exists(Containerd.MICROK8S_TEMPLATE));
    }

    private Optional<String> otherEndpoint() {
        var texts = KUBELET_FILES.stream().flatMap(name -> files.text(paths.kubeletRoot() + "/" + name).stream());
        var endpoints = texts.flatMap(text -> Patterns.firstGroup(ENDPOINT, text).stream());
        return endpoints.findFirst().filter(socket -> !isSame(socket, paths.containerdSocket()));
    }

    private boolean fixedTemplate(Place place) {
        var templates = Stream.of("config-v3.toml.tmpl", "config.toml.tmpl")
                .flatMap(name -> files.text(place.mainFile.replaceFirst("[^/]+$", name)).stream());
        var signs = List.of("template \"base\"", "ExtraRuntimes", "nvidia");
        return place.distribution.isRancher()
                && templates.limit(1).anyMatch(text -> signs.stream().noneMatch(text::contains));
    }

    private boolean isSocketNamed() {
        return !paths.containerdSocket().equals(HostPaths.CONTAINERD_SOCKET);
    }

    private static boolean isSame(String socket, String other) {
        return socket.replaceFirst("^/var/run/", "/run/").equals(other.replaceFirst("^/var/run/", "/run/"));
    }
}
