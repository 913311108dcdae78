package dev.gpunode.cli.migration;

import com.fasterxml.jackson.databind.JsonNode;
import java.util.List;
import java.util.Locale;
import java.util.Optional;
import java.util.Set;
import java.util.TreeMap;
import java.util.stream.Stream;

/** Translates the settings of one operand into fields of a policy. */
record OperandTranslator(Part part, ImportContext context, SpecBuilder spec) {
    /** GPU Operator does not put the first two labels on its pods, and its chart adds the others to name itself. */
    private static final Set<String> OPERATORS_OWN_LABELS =
            Set.of("app", "app.kubernetes.io/part-of", "app.kubernetes.io/managed-by", "helm.sh/chart");

    void translate() {
        var settings = context.settings();
        if (!context.manages(part.section)) {
            var whenDisabled = part == Part.TOOLKIT ? "Host" : "None";
            set("source", settings.enabled(part.section) ? "External" : whenDisabled, "enabled");
            settings.take(part.section);
            return;
        }
        set("source", part.isDriver() ? "Auto" : "Managed", "enabled");
        image();
        new EnvTranslator(part, context, spec).translate();
        for (var key : List.of("resources.requests", "resources.limits")) {
            settings.take(setting(key)).ifPresent(amounts -> {
                var quantities = new TreeMap<String, String>();
                amounts.forEachEntry((name, amount) -> quantities.put(name, amount.asText()));
                set(key, amounts.isObject() ? quantities : amounts, key);
            });
        }
        podOptions();
        if (part.isDriver()) {
            driverSource();
            new DriverTranslator(part, context, spec).translate();
        } else if (part == Part.EXPORTER) {
            new ExporterTranslator(context).translate(spec);
        }
    }

    /** The API server rejects a Managed driver with no image or version. Auto waits for them if the host has no driver. */
    private void driverSource() {
        var notes = context.notes();
        var written = spec.build().path(part.field);
        var remedy = ", so the policy has source Auto and runs no driver. Set source: Managed and spec." + part.field;
        boolean hasImage = !part.repository.isEmpty() || written.has("image");
        if (!hasImage) {
            notes.lost(setting("repository"), "NVIDIA does not publish this image" + remedy + ".image.");
        }
        if (!written.has("version")) {
            var flag = part == Part.DRIVER ? ", use --driver-version" : "";
            var text = "There is no default version" + remedy + ".version" + flag + ", or import the ClusterPolicy.";
            notes.lost(setting("version"), text);
        } else if (hasImage) {
            set("source", "Managed", "enabled");
        }
    }

    private void image() {
        var settings = context.settings();
        var image = ImageSettings.read(settings, part.section, part.repository, part.image, part.isDriver());
        var givenVersion =
                Optional.ofNullable(part == Part.DRIVER ? context.options().driverVersion() : null);
        image.name().ifPresent(name -> set("image", name, "image"));
        image.version().or(() -> givenVersion).ifPresent(version -> set("version", version, "version"));
        settings.text(setting("imagePullPolicy"))
                .filter(policy -> !policy.equals("IfNotPresent"))
                .ifPresent(policy -> set("imagePullPolicy", policy, "imagePullPolicy"));
        pullSecrets(part.section);
    }

    /** Adds the pull secrets of a section to those of this operand. */
    void pullSecrets(String section) {
        var added = ImageSettings.pullSecrets(context.settings(), section);
        var existing = spec.build()
                .path(part.field)
                .path("imagePullSecrets")
                .valueStream()
                .map(JsonNode::asText);
        var all = Stream.concat(existing, added.stream()).distinct().toList();
        var setting = section + ".imagePullSecrets";
        if (!added.isEmpty() && spec.set(part.field + ".imagePullSecrets", all, setting)) {
            context.needsCopy("these Secrets", setting);
        }
    }

    private void podOptions() {
        var settings = context.settings();
        settings.texts("daemonsets.labels").forEach((key, value) -> {
            if (!OPERATORS_OWN_LABELS.contains(key)) {
                spec.put(part.field + ".podLabels", key, value, "daemonsets.labels." + key);
            }
        });
        var annotations = part == Part.EXPORTER
                ? List.of("daemonsets.annotations", setting("annotations"))
                : List.of("daemonsets.annotations");
        for (var path : annotations) {
            settings.texts(path)
                    .forEach((key, value) -> spec.put(part.field + ".podAnnotations", key, value, path + "." + key));
        }
        settings.text("daemonsets.priorityClassName")
                .filter(name -> !name.equals("system-node-critical"))
                .ifPresent(name -> spec.set(part.field + ".priorityClassName", name, "daemonsets.priorityClassName"));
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
