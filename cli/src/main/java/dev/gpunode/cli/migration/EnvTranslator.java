package dev.gpunode.cli.migration;

import com.fasterxml.jackson.databind.JsonNode;
import dev.gpunode.api.policy.ConfigMapFiles;
import dev.gpunode.core.input.BadInputException;
import java.util.List;
import java.util.Map;
import java.util.regex.Pattern;

/** Translates the environment variables of one operand. */
record EnvTranslator(Part part, ImportContext context, SpecBuilder spec) {
    /** GPU Operator reads host paths from these variables, and passes other values to its toolkit. */
    private static final Map<String, String> HOST_PATH_VARIABLES = Map.of(
            "CONTAINERD_CONFIG", "containerdConfig",
            "RUNTIME_CONFIG", "containerdConfig",
            "CONTAINERD_SOCKET", "containerdSocket",
            "RUNTIME_SOCKET", "containerdSocket");

    /** A variable that is not copied. The pattern matches NAME=VALUE. */
    private record Omission(Part part, String pattern, Note.Kind kind, String text) {}

    private static final List<Omission> OMISSIONS = List.of(
            new Omission(
                    Part.TOOLKIT,
                    "(CRIO_CONFIG|RUNTIME_DROP_IN_CONFIG|DOCKER_CONFIG|DOCKER_SOCKET)=.*",
                    Note.Kind.LOST,
                    "A policy can set only the paths of containerd's configuration file and socket."),
            new Omission(
                    Part.FEATURE_DISCOVERY,
                    "(GFD_)?USE_NODE_FEATURE_API=.*",
                    Note.Kind.DROPPED,
                    "gpunode writes the labels to the Node itself."),
            new Omission(
                    Part.EXPORTER,
                    "DCGM_EXPORTER_KUBERNETES_ENABLE_POD_(LABELS|UID)=(?i:true|1)",
                    Note.Kind.LOST,
                    UnsupportedSettings.NO_POD_METADATA),
            new Omission(
                    Part.EXPORTER,
                    "DCGM_EXPORTER_CONFIGMAP_DATA=(?!(none)?$).*",
                    Note.Kind.LOST,
                    "The exporter cannot read the Kubernetes API. Name the ConfigMap in metricsExporter.counters."),
            new Omission(
                    Part.EXPORTER,
                    "DCGM_EXPORTER_LISTEN=(?!.*:9400$).*",
                    Note.Kind.LOST,
                    "The exporter's probes and its Service use port 9400."),
            new Omission(
                    Part.EXPORTER,
                    "DCGM_REMOTE_HOSTENGINE_INFO=nvidia-dcgm[.:].*",
                    Note.Kind.DROPPED,
                    UnsupportedSettings.NO_HOST_ENGINE),
            new Omission(
                    Part.EXPORTER,
                    "DCGM_REMOTE_HOSTENGINE_INFO=(localhost|127\\.0\\.0\\.1).*",
                    Note.Kind.LOST,
                    "The exporter is not in the host's network, so it runs a DCGM engine of its own."));

    private static final Pattern URL_WITH_PASSWORD = Pattern.compile("://[^/@:\\s]*+:[^/@\\s]++@");

    void translate() {
        for (var variable : context.settings().list(part.section + ".env")) {
            var name = variable.path("name").asText("");
            var value = variable.path("value");
            var setting = part.section + ".env." + name;
            if (name.isEmpty() || value.isContainerNode()) {
                throw new BadInputException(part.section + ".env: each entry needs a name and a single value");
            } else if (variable.hasNonNull("valueFrom")) {
                var from = variable.path("valueFrom");
                if (spec.addVariable(part, variable, setting)
                        && (from.has("secretKeyRef") || from.has("configMapKeyRef"))) {
                    context.needsCopy("its Secret or ConfigMap", setting);
                }
            } else if (part == Part.TOOLKIT && HOST_PATH_VARIABLES.containsKey(name)) {
                spec.set("hostPaths." + HOST_PATH_VARIABLES.get(name), value.asText(""), setting);
            } else if (!isReplacedByField(name, value.asText(""))) {
                plain(name, value, setting);
            }
        }
    }

    /** gpunode sets these variables from migStrategy and from counters, whose file it mounts at another path. */
    private boolean isReplacedByField(String name, String value) {
        return (part == Part.DEVICE_PLUGIN && name.equals("MIG_STRATEGY"))
                || (part == Part.EXPORTER
                        && name.equals("DCGM_EXPORTER_COLLECTORS")
                        && value.equals("/etc/dcgm-exporter/" + ConfigMapFiles.COUNTERS_KEY)
                        && context.settings().peek("dcgmExporter.config.name").isPresent());
    }

    private void plain(String name, JsonNode value, String setting) {
        var notes = context.notes();
        var text = value.asText("");
        for (var omission : OMISSIONS) {
            if (omission.part == part && (name + "=" + text).matches("(?s)" + omission.pattern)) {
                notes.add(omission.kind, setting, omission.text);
                return;
            }
        }
        if (value.isNumber() || value.isBoolean()) {
            notes.check(setting, "Its value is not quoted, so YAML may have changed it: 010 to 8, or yes to true.");
        }
        if (URL_WITH_PASSWORD.matcher(text).find()) {
            notes.check(
                    setting,
                    "It has a password, which every reader of the policy can see. Use valueFrom with a Secret.");
        }
        spec.addVariable(part, HelmValues.none().put("name", name).put("value", text), setting);
    }
}
