package dev.gpunode.api.policy;

/**
 * A field in which two specs differ. It holds neither value, because that may be a password.
 *
 * @param field its path under spec, such as driver.version
 */
public record FieldChange(String field, Disruption disruption) {}
