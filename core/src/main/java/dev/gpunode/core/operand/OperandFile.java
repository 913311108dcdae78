package dev.gpunode.core.operand;

import dev.gpunode.api.policy.ConfigMapFiles;
import java.util.List;
import java.util.Map;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/** A file that is mounted read-only into an operand's containers. The other files of its directory stay visible. */
public sealed interface OperandFile {
    /** The absolute path in the container. */
    String path();

    /** Text from the policy. */
    record Text(String path, String content) implements OperandFile {}

    record ConfigMapKey(String path, String configMap, String key) implements OperandFile {}

    record SecretKey(String path, String secret, String key) implements OperandFile {}

    /** Returns the parameter that names a ConfigMap and its keys, if the policy has the field. Neither can contain a space. */
    static Map<String, String> parameter(String name, @Nullable ConfigMapFiles files) {
        if (files == null) {
            return Map.of();
        }
        var keys = files.keys() == null ? List.<String>of() : files.keys();
        return Map.of(name, files.configMap() + " " + String.join(" ", keys));
    }

    /** Returns the files that such a parameter names, in a directory. */
    static List<OperandFile> of(Operand operand, String parameter, String directory) {
        var words = operand.parameters().getOrDefault(parameter, "").split(" ", -1);
        var keys = Stream.of(words).skip(1).filter(key -> !key.isEmpty());
        return keys.<OperandFile>map(key -> new ConfigMapKey(directory + "/" + key, words[0], key))
                .toList();
    }
}
