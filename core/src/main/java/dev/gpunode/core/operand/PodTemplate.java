package dev.gpunode.core.operand;

/**
 * The spec of an operand's pod, as YAML. The operator adds the node selector, the tolerations and the settings of the policy.
 *
 * <ul>
 * <li><code>{{name}}</code> in a string stands for {@code image}, {@code revision}, or a value from the operand's definition.
 * <li><code>{{file.sh}}</code> stands for the text of a script among the operator's resources.
 * <li><code>{{name.json}}</code> as a whole string stands for a value that is JSON, such as a list.
 * <li>A list entry with {@code when: name} is kept only if that value is set and is not {@code false}. {@code unless: name} does the opposite.
 * </ul>
 */
public sealed interface PodTemplate {
    /** The version starts at 1. Increase it with every edit of the template that existing nodes should get. */
    int version();

    /** A template that is written in the operand's definition. */
    record Inline(int version, String yaml) implements PodTemplate {}

    /** A long template, which is a file among the resources of the operator's {@code operands} package. */
    record Resource(int version, String file) implements PodTemplate {}
}
