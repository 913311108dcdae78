package dev.gpunode.api.policy;

import java.util.Map;
import java.util.regex.Pattern;
import org.jspecify.annotations.Nullable;

/** The syntax of the keys of a map. A schema can state it only in CEL, so the records check it too, for a policy file that is read without a cluster. */
enum KeySyntax {
    MODULE(
            "^nvidia(-uvm|-modeset|-peermem)?$",
            "^$",
            "each key must be nvidia, nvidia-uvm, nvidia-modeset or nvidia-peermem"),
    MODULE_PARAMETER(
            "^[A-Za-z_][A-Za-z0-9_]{0,63}$",
            "^$",
            "the name of a module parameter may have only letters, digits and underscores"),
    XID("^[1-9][0-9]{0,3}$", "^$", "each key must be the number of an Xid, such as 63"),
    POD_METADATA(
            "^([a-z0-9]([a-z0-9.-]{0,251}[a-z0-9])?/)?[A-Za-z0-9]([A-Za-z0-9._-]{0,61}[A-Za-z0-9])?$",
            "^(app[.]kubernetes[.]io/(name|component|managed-by)|([a-z.]+[.])?gpunode[.]dev/.*)$",
            "each key must be a valid label key; app.kubernetes.io/name, component and managed-by, and the keys under gpunode.dev, are reserved");

    final String requirement;
    private final Pattern allowed;
    private final Pattern reserved;

    /** The patterns are valid both in Java and in RE2. */
    KeySyntax(String allowed, String reserved, String requirement) {
        this.allowed = Pattern.compile(allowed);
        this.reserved = Pattern.compile(reserved);
        this.requirement = requirement;
    }

    String cel() {
        return "self.all(k, k.matches('%s') && !k.matches('%s'))".formatted(allowed, reserved);
    }

    /** Returns the map if its keys are valid. An empty map becomes null, so that it is not part of the revision. */
    <V> @Nullable Map<String, V> check(String field, @Nullable Map<String, V> map) {
        if (map == null || map.isEmpty()) {
            return null;
        }
        for (var key : map.keySet()) {
            if (!allowed.matcher(key).matches() || reserved.matcher(key).matches()) {
                throw new InvalidFieldException(field, requirement);
            }
        }
        return map;
    }
}
