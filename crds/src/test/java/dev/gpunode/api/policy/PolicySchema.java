package dev.gpunode.api.policy;

import com.fasterxml.jackson.databind.node.IntNode;
import com.fasterxml.jackson.databind.node.TextNode;
import dev.gpunode.api.hardware.DeviceId;
import dev.gpunode.api.hardware.PciAddress;
import io.fabric8.kubernetes.api.model.apiextensions.v1.JSONSchemaProps;
import io.fabric8.kubernetes.api.model.apiextensions.v1.JSONSchemaPropsBuilder;
import io.fabric8.kubernetes.api.model.apiextensions.v1.ValidationRuleBuilder;
import java.util.List;
import java.util.Objects;
import java.util.stream.Stream;

/** Adds to the schema of a policy's spec the rules that annotations cannot express. */
public final class PolicySchema {
    private static final long MAX_VALUE_LENGTH = 32;

    private PolicySchema() {}

    public static void addTo(JSONSchemaProps spec) {
        for (var rule : PolicyRule.values()) {
            spec.getXKubernetesValidations()
                    .add(new ValidationRuleBuilder()
                            .withRule(rule.cel)
                            .withMessage(rule.message)
                            .withFieldPath(rule.field)
                            .withOptionalOldSelf(rule.applies == PolicyRule.Applies.ALWAYS ? null : Boolean.TRUE)
                            .build());
        }
        for (var path : List.of("gpus.*.match.addresses.*", "passthrough.groupNeighbours.*")) {
            require(at(spec, path), "self.matches(r'" + PciAddress.SYNTAX + "')", PciAddress.EXPECTED);
        }
        for (var path : List.of(
                "rollout.drainTimeout",
                "rollout.transitionTimeout",
                "rollout.windows.*.duration",
                "foreignPauses.after")) {
            var rule = "self.matches(r'" + Timespan.SYNTAX + "') && duration(self) >= duration('1s')";
            require(at(spec, path), rule, Timespan.EXPECTED);
        }
        // Before Kubernetes 1.34, CEL's cost estimate ignores the maxLength of an int-or-string and assumes 3 MiB.
        // In a list, matches() and even type(self) == int are then over the budget. A pattern and "in" are not.
        var deviceId = numberOrText(at(spec, "gpus.*.match.deviceIds.*"));
        deviceId.setPattern(DeviceId.SYNTAX);
        require(
                deviceId,
                "type(self) in [string] || (self > 65535 && self <= 4294967295 && self % 65536 == " + DeviceId.NVIDIA
                        + ")",
                DeviceId.EXPECTED);
        budget(at(spec, "rollout.maxUnavailable")).setDefault(IntNode.valueOf(1));
        budget(at(spec, "health.maxUnhealthy")).setDefault(TextNode.valueOf("20%"));
        require(at(spec, "rollout.soak"), "self.matches(r'" + Timespan.SYNTAX + "')", Rollout.SOAK_EXPECTED);
        OperandSchema.valuesOf(at(spec, "health.xids"), KeySyntax.XID);
        at(spec, "rollout.windows.*.start").setPattern(Window.START_SYNTAX);
        var zone = at(spec, "rollout.windows.*.timeZone");
        zone.setPattern(Window.ZONE_SYNTAX);
        zone.setMaxLength(64L);
        for (var path : List.of("vgpu", "mig", "gpus.*.vgpu", "gpus.*.mig")) {
            var counts = at(spec, path);
            counts.setMinProperties(path.endsWith("vgpu") ? Long.valueOf(1) : null);
            counts.setMaxProperties(16L);
            // Server-side apply would otherwise turn a map that loses its last key into null, and refuse "mig: {}".
            counts.setXKubernetesMapType("atomic");
            counts.getAdditionalProperties().getSchema().setMinimum(1.0);
            counts.getAdditionalProperties().getSchema().setMaximum(256.0);
        }
        var replicas = at(spec, "sharing.resources").getAdditionalProperties().getSchema();
        replicas.setMinimum(1.0);
        replicas.setMaximum((double) Sharing.MAX_REPLICAS);
        at(spec, "onLeave").setDefault(TextNode.valueOf("Keep"));
        OperandSchema.emptyByDefault(at(spec, "foreignPauses"));
        OperandSchema.emptyByDefault(at(spec, "rollout"));
        OperandSchema.addTo(spec);
    }

    private static JSONSchemaProps budget(JSONSchemaProps schema) {
        require(
                numberOrText(schema),
                "type(self) in [int] ? self >= 1 : self.matches(r'" + Budget.SYNTAX + "')",
                Budget.EXPECTED);
        return schema;
    }

    static JSONSchemaProps at(JSONSchemaProps root, String path) {
        var schema = root;
        for (var name : path.split("\\.", -1)) {
            schema = name.equals("*")
                    ? schema.getItems().getSchema()
                    : Objects.requireNonNull(schema.getProperties().get(name), path);
        }
        return schema;
    }

    static JSONSchemaProps numberOrText(JSONSchemaProps schema) {
        schema.setType(null);
        schema.setXKubernetesPreserveUnknownFields(null);
        schema.setXKubernetesIntOrString(true);
        schema.setAnyOf(Stream.of("integer", "string")
                .map(type -> new JSONSchemaPropsBuilder().withType(type).build())
                .toList());
        return schema;
    }

    private static void require(JSONSchemaProps schema, String rule, String message) {
        schema.setMaxLength(MAX_VALUE_LENGTH);
        schema.setXKubernetesValidations(List.of(
                new ValidationRuleBuilder().withRule(rule).withMessage(message).build()));
    }
}
