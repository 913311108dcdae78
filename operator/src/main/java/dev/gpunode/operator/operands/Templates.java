package dev.gpunode.operator.operands;

import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.node.ArrayNode;
import com.fasterxml.jackson.databind.node.ObjectNode;
import com.fasterxml.jackson.databind.node.TextNode;
import dev.gpunode.api.node.ResolvedStack;
import dev.gpunode.core.operand.Operand;
import io.fabric8.kubernetes.api.model.PodSpec;
import io.fabric8.kubernetes.client.utils.KubernetesSerialization;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.nio.charset.StandardCharsets;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.regex.Matcher;
import java.util.regex.Pattern;

/**
 * Fills in the pod templates that lie beside this class, one for each operand.
 *
 * <p>In a string, <code>{{name}}</code> is a value and <code>{{file.sh}}</code> is that script. A list entry with {@code when:
 * name} is kept only if that value is true. Values go into the parsed YAML and never into a script, so text from a policy is
 * never code.
 */
final class Templates {
    private static final Pattern PLACE = Pattern.compile("\\{\\{([A-Za-z.-]+)}}");
    private static final KubernetesSerialization YAML = new KubernetesSerialization();

    private Templates() {}

    static PodSpec podOf(Operand operand) {
        var template = YAML.convertValue(YAML.unmarshal(resource(operand.kind() + ".yaml"), Map.class), JsonNode.class);
        return YAML.convertValue(fill(template, values(operand)), PodSpec.class);
    }

    private static Map<String, String> values(Operand operand) {
        var values = new HashMap<>(operand.parameters());
        boolean cdi = operand.isOn("cdi");
        values.put("image", operand.image());
        values.put("revision", operand.revision());
        values.put("noCdi", String.valueOf(!cdi));
        values.put("cdiHook", String.valueOf(cdi && values.containsKey("toolkitRoot")));
        values.put(ResolvedStack.CONTAINERD, String.valueOf(ResolvedStack.CONTAINERD.equals(values.get("runtime"))));
        values.put(ResolvedStack.CRIO, String.valueOf(ResolvedStack.CRIO.equals(values.get("runtime"))));
        // The plugin's own default, none, would offer a GPU in MIG mode as a whole one, which no pod can use.
        values.putIfAbsent("migStrategy", "mixed");
        values.put("runtimeMarker", operand.isOn(Operand.EXTERNAL_TOOLKIT) ? "toolkit-ready" : "runtime-ready");
        values.put("devicesMarker", operand.isOn("vgpu") ? "vgpu-devices-ready" : "vfio-pci-ready");
        values.put("crioMode", cdi ? "config" : "hook");
        values.put("hasHostCdiHook", String.valueOf(values.containsKey("hostCdiHook")));
        values.put("hasConfigSource", String.valueOf(values.containsKey("runtimeConfigSource")));
        if (values.containsKey("runtimeDropIn")) {
            // The toolkit always adds an import to a main file. This distribution needs none, so that edit goes to a
            // scratch file.
            values.put("runtimeConfig", "/run/nvidia/toolkit/unused-config.toml");
        }
        values.putIfAbsent(
                "runtimeDropIn", directoryOf(values.getOrDefault("runtimeConfig", "/")) + "/conf.d/99-nvidia.toml");
        for (var name : List.of("runtimeConfig", "runtimeDropIn", "runtimeSocket")) {
            var path = values.getOrDefault(name, "/");
            values.put(name + "Directory", directoryOf(path));
            values.put(name + "Name", path.substring(path.lastIndexOf('/') + 1));
        }
        return values;
    }

    private static String directoryOf(String path) {
        return path.substring(0, Math.max(1, path.lastIndexOf('/')));
    }

    private static JsonNode fill(JsonNode node, Map<String, String> values) {
        if (node instanceof ObjectNode object) {
            object.remove("when");
            object.properties().forEach(field -> field.setValue(fill(field.getValue(), values)));
        } else if (node instanceof ArrayNode list) {
            list.removeIf(entry -> entry.has("when")
                    && !"true".equals(values.get(entry.path("when").asText())));
            for (int i = 0; i < list.size(); i++) {
                list.set(i, fill(list.path(i), values));
            }
        } else if (node.isTextual()) {
            return TextNode.valueOf(PLACE.matcher(node.asText())
                    .replaceAll(place -> Matcher.quoteReplacement(value(place.group(1), values))));
        }
        return node;
    }

    /** The kubelet reads $$ as an escaped dollar, and $(NAME) as a variable, even inside a script. */
    private static String value(String name, Map<String, String> values) {
        return name.endsWith(".sh")
                ? resource(name).replace("$", "$$")
                : Objects.requireNonNull(values.get(name), name);
    }

    private static String resource(String name) {
        try (var in = Objects.requireNonNull(Templates.class.getResourceAsStream(name), name)) {
            return new String(in.readAllBytes(), StandardCharsets.UTF_8);
        } catch (IOException e) {
            throw new UncheckedIOException(e);
        }
    }
}
