package dev.gpunode.cli.migration;

import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.node.ObjectNode;
import dev.gpunode.core.input.BadInputException;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.TreeMap;
import java.util.regex.Pattern;

/**
 * Carries the operands' settings over.
 *
 * @param beside GPU Operator goes on running them
 */
record OperandTranslator(GpuOperatorSettings settings, boolean beside, List<Note> notes) {
    /** An operand, by its section in GPU Operator's settings and its field in a policy, with the chart's default image. */
    enum Part {
        DRIVER("driver", "driver", "nvcr.io/nvidia", "driver", "Host"),
        TOOLKIT("toolkit", "toolkit", "nvcr.io/nvidia/k8s", "container-toolkit", "Host"),
        DEVICE_PLUGIN("devicePlugin", "devicePlugin", "nvcr.io/nvidia", "k8s-device-plugin", "None"),
        FEATURE_DISCOVERY("gfd", "featureDiscovery", "nvcr.io/nvidia", "k8s-device-plugin", "None"),
        EXPORTER("dcgmExporter", "metricsExporter", "nvcr.io/nvidia/k8s", "dcgm-exporter", "None"),
        SANDBOX_PLUGIN(
                "sandboxDevicePlugin", "sandboxDevicePlugin", "nvcr.io/nvidia", "kubevirt-gpu-device-plugin", "None"),
        VGPU_MANAGER("vgpuManager", "vgpuManager", "", "vgpu-manager", "Host");

        final String section;
        private final String field;
        private final String repository;
        private final String image;
        private final String whenOff;

        Part(String section, String field, String repository, String image, String whenOff) {
            this.section = section;
            this.field = field;
            this.repository = repository;
            this.image = image;
            this.whenOff = whenOff;
        }

        boolean isDriver() {
            return this == DRIVER || this == VGPU_MANAGER;
        }
    }

    private static final Pattern REFERENCE = Pattern.compile("(.+?)(?::([^:/@]+))?(?:@(sha256:.*))?");
    private static final Pattern OS_SUFFIX =
            Pattern.compile("-(ubuntu|debian|rhel|rhcos|rocky|centos|ol|sles|amzn)[0-9.]+$");

    /** GPU Operator reads host paths from these, and gives its toolkit other values. */
    private static final Map<String, String> HOST_PATHS = Map.of(
            "CONTAINERD_CONFIG", "containerdConfig",
            "RUNTIME_CONFIG", "containerdConfig",
            "CONTAINERD_SOCKET", "containerdSocket",
            "RUNTIME_SOCKET", "containerdSocket");

    private static final Set<String> OTHER_PATHS =
            Set.of("CRIO_CONFIG", "RUNTIME_DROP_IN_CONFIG", "DOCKER_CONFIG", "DOCKER_SOCKET");

    void carry(Part part, SpecBuilder draft) {
        var section = part.section;
        boolean enabled = settings.enabled(section);
        if (!enabled || beside) {
            draft.set(part.field + ".source", enabled ? "External" : part.whenOff, section + ".enabled");
            settings.take(section);
            return;
        }
        managed(part, draft);
        settings.assume(section + ".imagePullPolicy", "IfNotPresent");
        var secrets = settings.list(section + ".imagePullSecrets").stream()
                .map(secret -> (secret.isObject() ? secret.path("name") : secret).asText())
                .toList();
        if (!secrets.isEmpty()) {
            draft.set(part.field + ".imagePullSecrets", secrets, section + ".imagePullSecrets");
            notes.add(Note.check(section + ".imagePullSecrets", "Copy these Secrets into gpunode's namespace."));
        }
        env(part, draft);
        for (var bound : List.of(".resources.requests", ".resources.limits")) {
            settings.take(section + bound).ifPresent(amounts -> {
                var texts = new TreeMap<String, String>();
                amounts.properties()
                        .forEach(amount ->
                                texts.put(amount.getKey(), amount.getValue().asText()));
                draft.set(part.field + bound, amounts.isObject() ? texts : amounts, section + bound);
            });
        }
        if (part.isDriver()) {
            modules(part, draft);
        }
    }

    /** The API server refuses a Managed driver with no image or version. Auto waits for one where the host has none. */
    private void managed(Part part, SpecBuilder draft) {
        draft.set(part.field + ".source", part.isDriver() ? "Auto" : "Managed", part.section + ".enabled");
        image(part, draft);
        if (!part.isDriver()) {
            return;
        }
        var written = draft.fields().path(part.field);
        boolean lacksImage = part.repository.isEmpty() && !written.has("image");
        if (lacksImage) {
            notes.add(Note.lost(
                    part.section + ".repository",
                    "NVIDIA publishes no such image, so the policy has source Auto and runs none. Set spec."
                            + part.field + ".image and source: Managed."));
        }
        if (!written.has("version")) {
            notes.add(Note.lost(
                    part.section + ".version",
                    "gpunode has no default version, so the policy has source Auto and runs no driver. Set spec."
                            + part.field + ".version and source: Managed, or import the ClusterPolicy."));
        } else if (!lacksImage) {
            draft.set(part.field + ".source", "Managed", part.section + ".enabled");
        }
    }

    private void image(Part part, SpecBuilder draft) {
        var repository = settings.text(part.section + ".repository").map(path -> path.replaceFirst("/+$", ""));
        var image = settings.text(part.section + ".image");
        var version = settings.text(part.section + ".version");
        var whole = REFERENCE.matcher(image.orElse(""));
        if (repository.isEmpty() && image.filter(name -> name.contains("/")).isPresent() && whole.matches()) {
            draft.set(part.field + ".image", whole.group(1), part.section + ".image");
            version = version.or(() -> Optional.ofNullable(whole.group(3)))
                    .or(() -> Optional.ofNullable(whole.group(2))
                            .map(tag -> part.isDriver() ? OS_SUFFIX.matcher(tag).replaceFirst("") : tag));
        } else if (repository.isPresent() || (image.isPresent() && !part.repository.isEmpty())) {
            draft.set(
                    part.field + ".image",
                    repository.orElse(part.repository) + "/" + image.orElse(part.image),
                    part.section + ".image");
        }
        version.ifPresent(tag -> draft.set(part.field + ".version", tag, part.section + ".version"));
    }

    private void env(Part part, SpecBuilder draft) {
        var carried = new ArrayList<JsonNode>();
        for (var variable : settings.list(part.section + ".env")) {
            var name = variable.path("name").asText("");
            var value = variable.path("value").asText("");
            var setting = part.section + ".env." + name;
            if (name.isEmpty() || variable.path("value").isContainerNode()) {
                throw new BadInputException(part.section + ".env: each entry needs a name and a single value");
            } else if (variable.hasNonNull("valueFrom")) {
                carried.add(variable);
                if (draft.set(part.field + ".env", carried, setting)) {
                    if (variable.path("valueFrom").has("secretKeyRef")
                            || variable.path("valueFrom").has("configMapKeyRef")) {
                        notes.add(Note.check(setting, "Copy its Secret or ConfigMap into gpunode's namespace."));
                    }
                } else {
                    carried.remove(carried.size() - 1);
                }
            } else if (part == Part.TOOLKIT && HOST_PATHS.containsKey(name)) {
                draft.set("hostPaths." + HOST_PATHS.get(name), value, setting);
            } else if (part == Part.TOOLKIT && OTHER_PATHS.contains(name)) {
                notes.add(Note.lost(setting, "Only containerd's configuration file and socket can be moved."));
            } else {
                if (variable.path("value").isNumber() || variable.path("value").isBoolean()) {
                    notes.add(Note.check(
                            setting,
                            "Its value has no quotes, so YAML may have changed it, as 010 to 8 or yes to true."));
                }
                carried.add(
                        ((ObjectNode) variable).objectNode().put("name", name).put("value", value));
                if (!draft.set(part.field + ".env", carried, setting)) {
                    carried.remove(carried.size() - 1);
                }
            }
        }
    }

    private void modules(Part part, SpecBuilder draft) {
        var section = part.section;
        if (settings.flag(section + ".usePrecompiled").orElse(false)) {
            draft.set(part.field + ".precompiled", true, section + ".usePrecompiled");
        }
        var open = settings.flag(section + ".useOpenKernelModules")
                .filter(wanted -> wanted)
                .map(wanted -> "Open");
        settings.text(section + ".kernelModuleType")
                .map(SettingsTranslator::capitalised)
                .filter(type -> !type.equals("Auto"))
                .or(() -> open)
                .ifPresent(type -> draft.set(part.field + ".kernelModuleType", type, section + ".kernelModuleType"));
    }
}
