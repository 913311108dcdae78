package dev.gpunode.lab.e2e.gitops;

import com.fasterxml.jackson.databind.JsonNode;
import dev.gpunode.lab.e2e.realcluster.Command;
import dev.gpunode.lab.e2e.tools.Tools;
import io.fabric8.kubernetes.client.utils.KubernetesSerialization;
import java.util.stream.Collectors;

/** Runs the health check as Argo CD does: in Lua 5.1, with the object as {@code obj} and no string library. */
final class ArgoCd {
    private static final String SANDBOX = """
            local check = assert(loadfile(os.getenv("CHECK")))
            getmetatable("").__index = nil
            setfenv(check, {obj = %s, ipairs = ipairs, pairs = pairs, tostring = tostring, type = type, table = table})
            local health = check()
            io.write(health.status, "\\n", health.message)
            """;

    record Health(String status, String message) {}

    private ArgoCd() {}

    static Health health(Object resource) {
        var object = literal(new KubernetesSerialization().convertValue(resource, JsonNode.class));
        var lines = Command.of(Tools.path("lua5.1"), "-")
                .setting("CHECK", Tools.SOURCE.resolve("gitops/argocd-health.lua"))
                .reading(SANDBOX.formatted(object))
                .run()
                .split("\n", 2);
        return new Health(lines[0], lines[1]);
    }

    private static String literal(JsonNode value) {
        if (value.isObject()) {
            return value.propertyStream()
                    .map(field -> "[ " + quoted(field.getKey()) + " ] = " + literal(field.getValue()))
                    .collect(Collectors.joining(", ", "{", "}"));
        }
        if (value.isArray()) {
            return value.valueStream().map(ArgoCd::literal).collect(Collectors.joining(", ", "{", "}"));
        }
        return value.isTextual() ? quoted(value.asText()) : value.isNull() ? "nil" : value.toString();
    }

    private static String quoted(String text) {
        return "[==[" + text + "]==]";
    }
}
