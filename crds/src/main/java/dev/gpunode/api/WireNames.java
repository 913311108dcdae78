package dev.gpunode.api;

/** Spells enum constants as the API does. */
public final class WireNames {
    private WireNames() {}

    /** Returns the name that the constant has in JSON and YAML, such as {@code RolledBack}. */
    public static String of(Enum<?> constant) {
        return CanonicalJson.JSON.valueToTree(constant).asText();
    }
}
