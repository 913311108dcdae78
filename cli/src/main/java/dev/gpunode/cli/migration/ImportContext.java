package dev.gpunode.cli.migration;

import com.fasterxml.jackson.databind.JsonNode;
import dev.gpunode.core.input.BadInputException;
import java.util.Optional;
import java.util.function.Supplier;

/**
 * What the translators read, and where they report what they leave out.
 *
 * @param hasSettings false if the files have no ClusterPolicy and no Helm values. The settings are then the chart's defaults
 */
record ImportContext(
        GpuOperatorSettings settings,
        boolean hasSettings,
        ImportInputs inputs,
        PolicyImporter.Options options,
        Notes notes) {

    /** Whether gpunode will run the operand of this section. */
    boolean manages(String section) {
        return settings.enabled(section) && !options.beside();
    }

    /** Returns the data of a ConfigMap whose contents become fields of a policy. If no file has it, the setting is lost. */
    Optional<JsonNode> readConfigMap(String name, String setting, String effect) {
        var data = inputs.configMaps().read(name);
        if (data.isEmpty()) {
            notes.lost(
                    setting,
                    "No file has the ConfigMap %1$s, so %2$s. Import it too: kubectl get configmap %1$s -n gpu-operator -o yaml"
                            .formatted(name, effect));
        }
        return data;
    }

    /** Reports a ConfigMap that a policy refers to by name. */
    void needsConfigMap(String name, String setting) {
        inputs.configMaps().markUsed(name);
        needsCopy("the ConfigMap " + name, setting);
    }

    /** A pod can use only the Secrets and ConfigMaps of its own namespace. */
    void needsCopy(String objects, String setting) {
        notes.check(setting, "Copy " + objects + " into gpunode's namespace, " + options.namespace() + ".");
    }

    /** Names the object in the error that a reader of its contents throws. */
    static <T> T within(String object, Supplier<T> reader) {
        try {
            return reader.get();
        } catch (BadInputException e) {
            throw new BadInputException("within " + object + ", " + e.getMessage());
        }
    }
}
