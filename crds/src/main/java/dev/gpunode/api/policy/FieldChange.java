package dev.gpunode.api.policy;

/** A field in which two specs differ. The values are left out, because they may be passwords.
 *
 * @param field the path under spec, such as driver.version
 */
public record FieldChange(String field, Disruption disruption) {}
