package dev.gpunode.cli.migration;

import dev.gpunode.core.input.BadInputException;
import java.util.List;
import java.util.Map;
import java.util.regex.MatchResult;
import java.util.regex.Pattern;

/** Translates what only a driver has: its kernel modules, its files, its license and GPUDirect. */
record DriverTranslator(Part part, ImportContext context, SpecBuilder spec) {
    private static final Pattern PARAMETER_FILE = Pattern.compile("(nvidia(?:-uvm|-modeset|-peermem)?)\\.conf");

    /** One word of a parameter file. As for the kernel, quotes can enclose spaces. */
    private static final Pattern WORD = Pattern.compile("(?:\"[^\"]*+\"|\\S)++");

    void translate() {
        var settings = context.settings();
        if (settings.flag(setting("usePrecompiled")).orElse(false)) {
            set("precompiled", true, "usePrecompiled");
        }
        boolean open = settings.flag(setting("useOpenKernelModules")).orElse(false);
        var type = OperandTranslator.capitalize(
                settings.text(setting("kernelModuleType")).orElse("auto"));
        if (open || !type.equals("Auto")) {
            set("kernelModuleType", type.equals("Auto") ? "Open" : type, "kernelModuleType");
        }
        settings.text(setting("kernelModuleConfig.name")).ifPresent(this::moduleParameters);
        // A ClusterPolicy has the first key, and an NVIDIADriver has the second.
        files("repositories", "repoConfig.configMapName");
        files("repositories", "repoConfig.name");
        files("certificates", "certConfig.name");
        settings.text(setting("secretEnv")).ifPresent(secret -> {
            if (set("envFrom", List.of(Map.of("secretRef", Map.of("name", secret))), "secretEnv")) {
                context.needsCopy("the Secret " + secret, setting("secretEnv"));
            }
        });
        if (part == Part.DRIVER) {
            licensing();
            rdma();
            module("gds", "nvidia-fs");
            module("gdrcopy", "gdrdrv");
        }
    }

    private void files(String field, String key) {
        context.settings().text(setting(key)).ifPresent(name -> {
            if (set(field + ".configMap", name, key)) {
                context.needsConfigMap(name, setting(key));
            }
        });
    }

    private void moduleParameters(String name) {
        var setting = setting("kernelModuleConfig.name");
        var data = context.readConfigMap(name, setting, "the driver gets no module parameters");
        for (var file : data.orElse(HelmValues.none())
                .propertyStream()
                .sorted(Map.Entry.comparingByKey())
                .toList()) {
            var module = PARAMETER_FILE.matcher(file.getKey());
            var entry = setting("kernelModuleConfig." + file.getKey());
            if (file.getValue().isContainerNode()) {
                throw new BadInputException(
                        "the entry %s of the ConfigMap %s must be text with one name=value on each line"
                                .formatted(file.getKey(), name));
            } else if (module.matches()) {
                file.getValue().asText("").lines().forEach(line -> parameters(module.group(1), line, entry));
            } else {
                context.notes()
                        .lost(
                                entry,
                                "A policy takes only the parameters of nvidia, nvidia-uvm, nvidia-modeset and nvidia-peermem.");
            }
        }
    }

    /** Some files have comments, or the "options" prefix of modprobe.d. Neither is a parameter. */
    private void parameters(String module, String line, String setting) {
        var text = line.replaceFirst("(^|\\s)#.*", "")
                .replaceFirst("^\\s*options\\s+" + module.replace("-", "[-_]") + "\\s", "");
        for (var word : WORD.matcher(text).results().map(MatchResult::group).toList()) {
            var parts = word.split("=", 2);
            if (parts.length < 2 || parts[0].isEmpty()) {
                context.notes()
                        .lost(
                                setting,
                                "It has a word that is not name=value. Add that parameter to moduleParameters yourself.");
            } else {
                var value = parts[1].replaceFirst("^\"(.*)\"$", "$1");
                spec.put(part.field + ".moduleParameters." + module, parts[0], value, setting);
            }
        }
    }

    private void licensing() {
        var settings = context.settings();
        var secret = settings.text(setting("licensingConfig.secretName"));
        var configMapKey = settings.peek(setting("licensingConfig.name")).isPresent() ? "name" : "configMapName";
        var configMap = settings.text(setting("licensingConfig." + configMapKey));
        var name = secret.or(() -> configMap).orElse(null);
        var key = "licensingConfig." + (secret.isPresent() ? "secretName" : configMapKey);
        boolean token = settings.flag(setting("licensingConfig.nlsEnabled")).orElse(true);
        if (name == null || !set("licensing.secret", name, key)) {
            return;
        }
        if (secret.isPresent()) {
            context.needsCopy("the Secret " + name, setting(key));
        } else {
            context.inputs().configMaps().markUsed(name);
            context.notes()
                    .check(
                            setting(key),
                            ("gpunode reads a license only from a Secret. Create one from the files in the ConfigMap: kubectl create secret"
                                            + " generic %s -n %s --from-file=gridd.conf --from-file=client_configuration_token.tok")
                                    .formatted(name, context.options().namespace()));
        }
        if (!token) {
            context.notes()
                    .lost(
                            setting("licensingConfig.nlsEnabled"),
                            "gpunode needs a token of the NVIDIA License System. Add client_configuration_token.tok to the Secret.");
        }
    }

    private void rdma() {
        boolean hostMofed =
                context.settings().flag(setting("rdma.useHostMofed")).orElse(false);
        if (context.settings().enabled(setting("rdma"))) {
            set("rdma", HelmValues.none().put("enabled", true).put("hostMofed", hostMofed), "rdma.enabled");
        }
    }

    /** GPU Operator has a section for each of these modules, with an image of its own. */
    private void module(String section, String defaultImage) {
        var settings = context.settings();
        var field = part.field + "." + section;
        if (!settings.enabled(section) || !spec.set(field + ".enabled", true, section + ".enabled")) {
            settings.take(section);
            return;
        }
        var image = ImageSettings.read(settings, section, "nvcr.io/nvidia/cloud-native", defaultImage, true);
        image.name().ifPresent(name -> spec.set(field + ".image", name, section + ".image"));
        image.version().ifPresent(version -> spec.set(field + ".version", version, section + ".version"));
        // The module's container is in the driver's pod, and gets the driver's variables.
        new OperandTranslator(part, context, spec).pullSecrets(section);
        var driver = spec.build().path(part.field);
        settings.ignoreIf(
                section + ".imagePullPolicy", driver.path("imagePullPolicy").asText("IfNotPresent"));
        for (var variable : settings.list(section + ".env")) {
            var name = variable.path("name").asText();
            var value = variable.path("value").asText("");
            var setting = section + ".env." + name;
            var existing = spec.variable(part, name);
            if (variable.hasNonNull("valueFrom")
                    || existing.filter(other -> !other.equals(value)).isPresent()) {
                context.notes()
                        .lost(setting, "This container has no variables of its own. It gets those in driver.env.");
            } else if (existing.isEmpty()) {
                spec.addDefaultVariable(part, name, value, setting);
                context.notes().check(setting, "It is now in driver.env, so the driver's container gets it too.");
            }
        }
    }

    private boolean set(String field, Object value, String key) {
        return spec.set(part.field + "." + field, value, setting(key));
    }

    private String setting(String key) {
        return part.section + "." + key;
    }
}
