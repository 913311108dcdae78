package dev.gpunode.cli.migration;

import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.node.JsonNodeFactory;
import dev.gpunode.core.input.BadInputException;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.TreeMap;
import java.util.regex.Pattern;

/** Translates the settings of one operand into fields of a policy. */
record OperandTranslator(Part part, GpuOperatorSettings settings, SpecBuilder spec, Notes notes) {
    /** An operand: its section in GPU Operator's settings, its field in a policy, and the chart's default image. */
    enum Part {
        DRIVER("driver", "driver", "nvcr.io/nvidia", "driver"),
        TOOLKIT("toolkit", "toolkit", "nvcr.io/nvidia/k8s", "container-toolkit"),
        DEVICE_PLUGIN("devicePlugin", "devicePlugin", "nvcr.io/nvidia", "k8s-device-plugin"),
        FEATURE_DISCOVERY("gfd", "featureDiscovery", "nvcr.io/nvidia", "k8s-device-plugin"),
        EXPORTER("dcgmExporter", "metricsExporter", "nvcr.io/nvidia/k8s", "dcgm-exporter"),
        SANDBOX_PLUGIN("sandboxDevicePlugin", "sandboxDevicePlugin", "nvcr.io/nvidia", "kubevirt-gpu-device-plugin"),
        VGPU_MANAGER("vgpuManager", "vgpuManager", "", "vgpu-manager");

        private final String section;
        private final String field;
        private final String repository;
        private final String image;

        Part(String section, String field, String repository, String image) {
            this.section = section;
            this.field = field;
            this.repository = repository;
            this.image = image;
        }

        boolean isDriver() {
            return this == DRIVER || this == VGPU_MANAGER;
        }
    }

    /** The groups are the image's name, its tag and its digest. */
    private static final Pattern IMAGE_REFERENCE = Pattern.compile("(.+?)(?::([^:/@]+))?(?:@(sha256:.*))?");

    private static final String OS_SUFFIX = "-(ubuntu|debian|rhel|rhcos|rocky|centos|ol|sles|amzn)[0-9.]+$";

    /** GPU Operator reads host paths from these variables, and passes other values to its toolkit. */
    private static final Map<String, String> HOST_PATH_VARIABLES = Map.of(
            "CONTAINERD_CONFIG", "containerdConfig",
            "RUNTIME_CONFIG", "containerdConfig",
            "CONTAINERD_SOCKET", "containerdSocket",
            "RUNTIME_SOCKET", "containerdSocket");

    private static final Set<String> UNSUPPORTED_PATH_VARIABLES =
            Set.of("CRIO_CONFIG", "RUNTIME_DROP_IN_CONFIG", "DOCKER_CONFIG", "DOCKER_SOCKET");

    /** With {@code beside}, GPU Operator continues to run the operand. */
    void translate(boolean beside) {
        boolean enabled = settings.enabled(part.section);
        if (!enabled || beside) {
            var whenDisabled = part.isDriver() || part == Part.TOOLKIT ? "Host" : "None";
            set("source", enabled ? "External" : whenDisabled, "enabled");
            settings.take(part.section);
            return;
        }
        set("source", part.isDriver() ? "Auto" : "Managed", "enabled");
        image();
        env();
        for (var key : List.of("resources.requests", "resources.limits")) {
            settings.take(setting(key)).ifPresent(amounts -> {
                var quantities = new TreeMap<String, String>();
                amounts.forEachEntry((name, amount) -> quantities.put(name, amount.asText()));
                set(key, amounts.isObject() ? quantities : amounts, key);
            });
        }
        if (part.isDriver()) {
            driverSource();
            kernelModules();
        }
    }

    /** The API server rejects a Managed driver with no image or version. Auto waits for them if the host has no driver. */
    private void driverSource() {
        var written = spec.build().path(part.field);
        var remedy = ", so the policy has source Auto and runs no driver. Set source: Managed and spec." + part.field;
        boolean hasImage = !part.repository.isEmpty() || written.has("image");
        if (!hasImage) {
            notes.lost(setting("repository"), "NVIDIA does not publish this image" + remedy + ".image.");
        }
        if (!written.has("version")) {
            var text = "There is no default version" + remedy + ".version, or import the ClusterPolicy.";
            notes.lost(setting("version"), text);
        } else if (hasImage) {
            set("source", "Managed", "enabled");
        }
    }

    private void image() {
        var repository = settings.text(setting("repository")).map(path -> path.replaceFirst("/+$", ""));
        var image = settings.text(setting("image"));
        var version = settings.text(setting("version"));
        var reference = IMAGE_REFERENCE.matcher(image.orElse(""));
        if (repository.isEmpty() && image.orElse("").contains("/") && reference.matches()) {
            set("image", reference.group(1), "image");
            var tag = Optional.ofNullable(reference.group(2))
                    .map(found -> part.isDriver() ? found.replaceFirst(OS_SUFFIX, "") : found);
            version = version.or(() -> Optional.ofNullable(reference.group(3))).or(() -> tag);
        } else if (repository.isPresent() || (image.isPresent() && !part.repository.isEmpty())) {
            set("image", repository.orElse(part.repository) + "/" + image.orElse(part.image), "image");
        }
        version.ifPresent(tag -> set("version", tag, "version"));
        settings.ignoreIf(setting("imagePullPolicy"), "IfNotPresent");
        var secrets = settings.list(setting("imagePullSecrets")).stream()
                .map(secret -> (secret.isObject() ? secret.path("name") : secret).asText())
                .toList();
        if (!secrets.isEmpty()) {
            set("imagePullSecrets", secrets, "imagePullSecrets");
            notes.check(setting("imagePullSecrets"), "Copy these Secrets into gpunode's namespace.");
        }
    }

    private void env() {
        for (var variable : settings.list(setting("env"))) {
            var name = variable.path("name").asText("");
            var value = variable.path("value");
            var setting = setting("env." + name);
            if (name.isEmpty() || value.isContainerNode()) {
                throw new BadInputException(setting("env") + ": each entry needs a name and a single value");
            } else if (variable.hasNonNull("valueFrom")) {
                var from = variable.path("valueFrom");
                if (addVariable(name, variable) && (from.has("secretKeyRef") || from.has("configMapKeyRef"))) {
                    notes.check(setting, "Copy its Secret or ConfigMap into gpunode's namespace.");
                }
            } else if (part == Part.TOOLKIT && HOST_PATH_VARIABLES.containsKey(name)) {
                spec.set("hostPaths." + HOST_PATH_VARIABLES.get(name), value.asText(""), setting);
            } else if (part == Part.TOOLKIT && UNSUPPORTED_PATH_VARIABLES.contains(name)) {
                notes.lost(setting, "A policy can set only the paths of containerd's configuration file and socket.");
            } else {
                if (value.isNumber() || value.isBoolean()) {
                    notes.check(
                            setting, "Its value is not quoted, so YAML may have changed it: 010 to 8, or yes to true.");
                }
                var plain = JsonNodeFactory.instance.objectNode().put("name", name);
                addVariable(name, plain.put("value", value.asText("")));
            }
        }
    }

    private boolean addVariable(String name, JsonNode variable) {
        return set("env", spec.build().withArray("/" + part.field + "/env").add(variable), "env." + name);
    }

    private void kernelModules() {
        if (settings.flag(setting("usePrecompiled")).orElse(false)) {
            set("precompiled", true, "usePrecompiled");
        }
        boolean open = settings.flag(setting("useOpenKernelModules")).orElse(false);
        var type = capitalize(settings.text(setting("kernelModuleType")).orElse("auto"));
        if (open || !type.equals("Auto")) {
            set("kernelModuleType", type.equals("Auto") ? "Open" : type, "kernelModuleType");
        }
    }

    /** Sets a field of this operand. The key names the setting that had the value, within the operand's section. */
    private boolean set(String field, Object value, String key) {
        return spec.set(part.field + "." + field, value, setting(key));
    }

    private String setting(String key) {
        return part.section + "." + key;
    }

    static String capitalize(String word) {
        return word.substring(0, 1).toUpperCase(Locale.ROOT) + word.substring(1).toLowerCase(Locale.ROOT);
    }
}
