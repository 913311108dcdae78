package dev.gpunode.api.policy;

import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.ObjectMapper;
import com.fasterxml.jackson.databind.node.BooleanNode;
import com.fasterxml.jackson.databind.node.TextNode;
import io.fabric8.kubernetes.api.model.apiextensions.v1.JSONSchemaProps;
import io.fabric8.kubernetes.api.model.apiextensions.v1.ValidationRuleBuilder;
import java.lang.reflect.RecordComponent;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/** Adds the syntax of the operands' settings to the schema, and the defaults that {@link OperandDefaults} declares. */
final class OperandSchema {

    private static final String IMAGE = "^([A-Za-z0-9.-]+(:[0-9]+)?/)?[a-z0-9]+([._/-]+[a-z0-9]+)*$";
    private static final String TAG = "^([A-Za-z0-9_][A-Za-z0-9._-]{0,63}|sha256:[0-9a-f]{64})$";
    private static final String IMAGE_WITH_TAG =
            IMAGE.replace("$", "(:[A-Za-z0-9_][A-Za-z0-9._-]{0,127})?(@sha256:[0-9a-f]{64})?$");
    private static final String FILE = "^[.]?[A-Za-z0-9_-][A-Za-z0-9._-]*$";
    private static final String LABEL_VALUE = "^([A-Za-z0-9]([A-Za-z0-9._-]{0,61}[A-Za-z0-9])?)?$";

    /** It allows no white space, quote, backslash or wildcard, so a parameter stays one word in modprobe.d. A semicolon separates NVIDIA's registry keys. */
    private static final String MODULE_VALUE = "^[A-Za-z0-9_.,:;=/+@-]+$";

    /** Operands share the types of their settings. These settings exist for only one of them. */
    private static final Map<String, String> ONLY_FOR = Map.of(
            "counters",
            "metricsExporter",
            "licensing",
            "driver",
            "rdma",
            "driver",
            "gdrcopy",
            "driver",
            "gds",
            "driver");

    private static final String NAME = "^[a-z0-9]([a-z0-9.-]*[a-z0-9])?$";
    private static final String VARIABLE = "^[A-Za-z_][A-Za-z0-9._-]*$";
    private static final String QUANTITY = "^[0-9]+([.][0-9]+)?([mkMGTP]|[KMGTP]i)?$";
    private static final String PATH = "^(/|(/[.]?[A-Za-z0-9_-][A-Za-z0-9._-]*)+/?)$";
    private static final String KEY =
            "^([a-z0-9]([a-z0-9.-]*[a-z0-9])?/)?[A-Za-z0-9]([A-Za-z0-9._-]{0,61}[A-Za-z0-9])?$";

    private OperandSchema() {}

    static void addTo(JSONSchemaProps spec) {
        for (var field : GpuNodePolicySpec.class.getRecordComponents()) {
            if (PodSettings.class.isAssignableFrom(field.getType())) {
                operand(PolicySchema.at(spec, field.getName()), field);
            }
        }
        PolicySchema.at(spec, "toolkit.cdi").setDefault(TextNode.valueOf("Auto"));
        emptyByDefault(PolicySchema.at(spec, "hostPaths"))
                .getProperties()
                .values()
                .forEach(path -> syntax(path, PATH));
        gpuDirect(PolicySchema.at(spec, "driver.gds"), "nvcr.io/nvidia/cloud-native/nvidia-fs", "2.29.4");
        gpuDirect(PolicySchema.at(spec, "driver.gdrcopy"), "nvcr.io/nvidia/cloud-native/gdrdrv", "v2.6");
        syntax(PolicySchema.at(spec, "driver.licensing.secret"), NAME);
        syntax(PolicySchema.at(spec, "validation.image"), IMAGE_WITH_TAG);
        syntax(PolicySchema.at(spec, "validation.imagePullSecrets.*"), NAME);
        PolicySchema.at(spec, "validation.command.*").setMaxLength(4096L);
        syntax(PolicySchema.at(spec, "startupTaint"), KEY);
        syntax(PolicySchema.at(spec, "tolerations.*.key"), "^$|" + KEY);
        oneOf(PolicySchema.at(spec, "tolerations.*.operator"), "Equal", "Exists");
        oneOf(PolicySchema.at(spec, "tolerations.*.effect"), "", "NoSchedule", "PreferNoSchedule", "NoExecute");
    }

    private static void operand(JSONSchemaProps operand, RecordComponent field) {
        var defaults = Objects.requireNonNull(
                field.getAnnotation(OperandDefaults.class),
                "GpuNodePolicySpec." + field.getName() + " needs @OperandDefaults");
        // A nullable field does not default to {}, so it is not part of the revision of a policy that omits it.
        if (!field.getAnnotatedType().isAnnotationPresent(Nullable.class)) {
            emptyByDefault(operand);
        }
        PolicySchema.at(operand, "source").setDefault(TextNode.valueOf(defaults.source()));
        syntax(PolicySchema.at(operand, "image"), defaults.image().isEmpty() ? "^$|" + IMAGE : IMAGE)
                .setDefault(TextNode.valueOf(defaults.image()));
        syntax(PolicySchema.at(operand, "version"), TAG)
                .setDefault(defaults.version().isEmpty() ? null : TextNode.valueOf(defaults.version()));
        if (field.getType() == DriverSettings.class) {
            PolicySchema.at(operand, "precompiled").setDefault(BooleanNode.FALSE);
            PolicySchema.at(operand, "kernelModuleType").setDefault(TextNode.valueOf("Auto"));
            moduleParameters(PolicySchema.at(operand, "moduleParameters"));
            files(PolicySchema.at(operand, "repositories"));
            files(PolicySchema.at(operand, "certificates"));
        }
        operand.getProperties()
                .keySet()
                .removeIf(name -> !ONLY_FOR.getOrDefault(name, field.getName()).equals(field.getName()));
        if (operand.getProperties().containsKey("counters")) {
            files(PolicySchema.at(operand, "counters"));
            PolicySchema.at(operand, "counters.keys").setMaxItems(1L);
        }
        syntax(valuesOf(PolicySchema.at(operand, "podLabels"), KeySyntax.POD_METADATA), LABEL_VALUE);
        valuesOf(PolicySchema.at(operand, "podAnnotations"), KeySyntax.POD_METADATA)
                .setMaxLength(4096L);
        syntax(PolicySchema.at(operand, "priorityClassName"), NAME);
        syntax(PolicySchema.at(operand, "imagePullSecrets.*"), NAME);
        variables(PolicySchema.at(operand, "env.*"), PolicySchema.at(operand, "envFrom.*"));
        for (var amounts : PolicySchema.at(operand, "resources").getProperties().values()) {
            syntax(PolicySchema.numberOrText(amounts.getAdditionalProperties().getSchema()), QUANTITY)
                    .setMinimum(0.0);
        }
    }

    private static void moduleParameters(JSONSchemaProps modules) {
        var parameters = valuesOf(modules, KeySyntax.MODULE);
        parameters.setMaxProperties(64L);
        syntax(PolicySchema.numberOrText(valuesOf(parameters, KeySyntax.MODULE_PARAMETER)), MODULE_VALUE)
                .setMaxLength(1024L);
    }

    private static void files(JSONSchemaProps files) {
        syntax(PolicySchema.at(files, "configMap"), NAME);
        syntax(PolicySchema.at(files, "keys.*"), FILE);
    }

    private static void gpuDirect(JSONSchemaProps module, String image, String version) {
        syntax(PolicySchema.at(module, "image"), IMAGE).setDefault(TextNode.valueOf(image));
        syntax(PolicySchema.at(module, "version"), TAG).setDefault(TextNode.valueOf(version));
    }

    /** Restricts the keys of a map, and returns the schema of its values. */
    static JSONSchemaProps valuesOf(JSONSchemaProps map, KeySyntax keys) {
        require(map, keys.cel(), keys.requirement);
        return map.getAdditionalProperties().getSchema();
    }

    private static void variables(JSONSchemaProps variable, JSONSchemaProps source) {
        variable.getProperties().remove("valueHash");
        syntax(PolicySchema.at(variable, "name"), VARIABLE);
        PolicySchema.at(variable, "value").setMaxLength(1024L);
        require(
                variable,
                "!has(self.valueFrom) || !has(self.value) || size(self.value) == 0",
                PodSettings.Variable.ONE_VALUE);
        var valueFrom = PolicySchema.at(variable, "valueFrom");
        valueFrom.setMinProperties(1L);
        valueFrom.setMaxProperties(1L);
        for (var reference : List.of("secretKeyRef", "configMapKeyRef")) {
            syntax(PolicySchema.at(valueFrom, reference + ".name"), NAME);
            syntax(PolicySchema.at(valueFrom, reference + ".key"), "^[A-Za-z0-9._-]+$");
        }
        syntax(PolicySchema.numberOrText(PolicySchema.at(valueFrom, "resourceFieldRef.divisor")), QUANTITY);
        require(source, "has(self.secretRef) != has(self.configMapRef)", EnvSource.ONE_SOURCE);
        syntax(PolicySchema.at(source, "secretRef.name"), NAME);
        syntax(PolicySchema.at(source, "configMapRef.name"), NAME);
        syntax(PolicySchema.at(source, "prefix"), "^$|" + VARIABLE);
    }

    private static void require(JSONSchemaProps schema, String rule, String message) {
        schema.setXKubernetesValidations(List.of(
                new ValidationRuleBuilder().withRule(rule).withMessage(message).build()));
    }

    /** The annotation Default would pass {} through the Java type, and store a zero for each number. */
    static JSONSchemaProps emptyByDefault(JSONSchemaProps schema) {
        schema.setDefault(new ObjectMapper().createObjectNode());
        return schema;
    }

    private static JSONSchemaProps syntax(JSONSchemaProps schema, String pattern) {
        schema.setPattern(pattern);
        schema.setMaxLength(253L);
        return schema;
    }

    private static void oneOf(JSONSchemaProps schema, String... values) {
        schema.setEnum(Stream.of(values).<JsonNode>map(TextNode::valueOf).toList());
    }
}
