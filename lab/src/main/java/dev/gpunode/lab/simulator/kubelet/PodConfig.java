package dev.gpunode.lab.simulator.kubelet;

import io.fabric8.kubernetes.api.model.Container;
import io.fabric8.kubernetes.api.model.EnvFromSource;
import io.fabric8.kubernetes.api.model.EnvVar;
import io.fabric8.kubernetes.api.model.KeyToPath;
import io.fabric8.kubernetes.api.model.PodSpec;
import io.fabric8.kubernetes.api.model.Volume;
import io.fabric8.kubernetes.api.model.VolumeProjection;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Optional;
import java.util.TreeMap;
import java.util.regex.Pattern;
import org.jspecify.annotations.Nullable;

/**
 * The variables and the projected files that the kubelet gives the containers of a pod. Sources: makeEnvironmentVariables in
 * pkg/kubelet/kubelet_pods.go, and pkg/volume/projected.
 */
public record PodConfig(PodSpec pod, Map<String, String> annotations, String node, ConfigSource source) {
    public static final String CONFIG_ERROR = "CreateContainerConfigError";

    private static final Pattern ANNOTATION = Pattern.compile("metadata\\.annotations\\['(.*)']");

    /** An object or a key that is not optional does not exist. The message is the kubelet's. */
    private static final class MissingException extends RuntimeException {
        MissingException(String message) {
            super(message, null, false, false);
        }
    }

    private enum Kind {
        CONFIG_MAP("ConfigMap"),
        SECRET("Secret");

        private final String text;

        Kind(String text) {
            this.text = text;
        }
    }

    /** Until this is true, no container of the pod starts, and only an Event says why. */
    public boolean canMountVolumes() {
        try {
            pod.getVolumes().forEach(this::contentOf);
            return true;
        } catch (MissingException e) {
            return false;
        }
    }

    /** The message of the container's {@link #CONFIG_ERROR}, if it has one. */
    public Optional<String> errorOf(Container container) {
        try {
            variablesOf(container);
            return Optional.empty();
        } catch (MissingException e) {
            return Optional.ofNullable(e.getMessage());
        }
    }

    /** The caller has checked {@link #errorOf}. */
    public Map<String, String> variablesOf(Container container) {
        var variables = new HashMap<String, String>();
        for (var from : container.getEnvFrom()) {
            var prefix = Objects.requireNonNullElse(from.getPrefix(), "");
            dataOf(from).forEach((key, value) -> variables.put(prefix + key, value));
        }
        container
                .getEnv()
                .forEach(variable -> valueOf(variable).ifPresent(value -> variables.put(variable.getName(), value)));
        return variables;
    }

    /** The projected files of the container, by path. A subPath that names no file becomes an empty directory. The caller has checked {@link #canMountVolumes}. */
    public Map<String, String> filesOf(Container container) {
        var files = new TreeMap<String, String>();
        for (var volume : pod.getVolumes()) {
            contentOf(volume).forEach((path, text) -> {
                for (var mount : container.getVolumeMounts()) {
                    if (mount.getName().equals(volume.getName()) && mount.getSubPath() == null) {
                        files.put(mount.getMountPath() + "/" + path, text);
                    } else if (mount.getName().equals(volume.getName()) && path.equals(mount.getSubPath())) {
                        files.put(mount.getMountPath(), text);
                    }
                }
            });
        }
        return files;
    }

    private Map<String, String> contentOf(Volume volume) {
        if (volume.getProjected() == null) {
            return Map.of();
        }
        var content = new HashMap<String, String>();
        volume.getProjected().getSources().forEach(projection -> content.putAll(contentOf(projection)));
        return content;
    }

    private Map<String, String> contentOf(VolumeProjection projection) {
        var configMap = projection.getConfigMap();
        var secret = projection.getSecret();
        if (configMap != null) {
            return project(Kind.CONFIG_MAP, configMap.getName(), configMap.getItems(), configMap.getOptional());
        } else if (secret != null) {
            return project(Kind.SECRET, secret.getName(), secret.getItems(), secret.getOptional());
        }
        var content = new HashMap<String, String>();
        if (projection.getDownwardAPI() != null) {
            for (var item : projection.getDownwardAPI().getItems()) {
                content.put(
                        item.getPath(),
                        item.getFieldRef() == null
                                ? ""
                                : field(item.getFieldRef().getFieldPath()));
            }
        }
        return content;
    }

    private Map<String, String> project(Kind kind, String name, List<KeyToPath> items, @Nullable Boolean optional) {
        if (items.isEmpty()) {
            return data(kind, name, optional);
        }
        var content = new HashMap<String, String>();
        items.forEach(
                item -> key(kind, name, item.getKey(), optional).ifPresent(text -> content.put(item.getPath(), text)));
        return content;
    }

    private Map<String, String> dataOf(EnvFromSource from) {
        var configMap = from.getConfigMapRef();
        return configMap == null
                ? data(
                        Kind.SECRET,
                        from.getSecretRef().getName(),
                        from.getSecretRef().getOptional())
                : data(Kind.CONFIG_MAP, configMap.getName(), configMap.getOptional());
    }

    private Optional<String> valueOf(EnvVar variable) {
        var from = variable.getValueFrom();
        if (from == null) {
            return Optional.of(Objects.requireNonNullElse(variable.getValue(), ""));
        }
        var configMap = from.getConfigMapKeyRef();
        var secret = from.getSecretKeyRef();
        if (configMap != null) {
            return key(Kind.CONFIG_MAP, configMap.getName(), configMap.getKey(), configMap.getOptional());
        } else if (secret != null) {
            return key(Kind.SECRET, secret.getName(), secret.getKey(), secret.getOptional());
        }
        return Optional.of(
                from.getFieldRef() == null ? "" : field(from.getFieldRef().getFieldPath()));
    }

    /** Only the node's name and annotations are simulated. */
    private String field(String path) {
        if (path.equals("spec.nodeName")) {
            return node;
        }
        var annotation = ANNOTATION.matcher(path);
        return annotation.matches() ? annotations.getOrDefault(annotation.group(1), "") : "";
    }

    private Optional<String> key(Kind kind, String name, String key, @Nullable Boolean optional) {
        var value = Optional.ofNullable(data(kind, name, optional).get(key));
        if (value.isEmpty() && !Boolean.TRUE.equals(optional)) {
            throw new MissingException(
                    "couldn't find key %s in %s %s/%s".formatted(key, kind.text, source.namespace(), name));
        }
        return value;
    }

    private Map<String, String> data(Kind kind, String name, @Nullable Boolean optional) {
        var found = kind == Kind.SECRET ? source.secret(name) : source.configMap(name);
        if (found.isEmpty() && !Boolean.TRUE.equals(optional)) {
            throw new MissingException(
                    "%s \"%s\" not found".formatted(kind == Kind.SECRET ? "secret" : "configmap", name));
        }
        return found.orElse(Map.of());
    }
}
