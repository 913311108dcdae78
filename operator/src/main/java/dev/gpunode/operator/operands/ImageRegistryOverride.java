package dev.gpunode.operator.operands;

import dev.gpunode.core.input.BadInputException;
import java.util.List;
import java.util.regex.Pattern;

/** The registry from which this cluster pulls operand images. It is not part of a revision, because it serves the same images.
 *
 * @param registry if it is empty, each image is pulled from the registry that its policy names
 */
public record ImageRegistryOverride(String registry, List<String> pullSecrets) {
    private static final Pattern HOST = Pattern.compile("^(localhost|[^/]*[.:][^/]*)/");

    public ImageRegistryOverride {
        registry = registry.replaceFirst("/+$", "");
        if (!registry.matches("([A-Za-z0-9.-]+(:[0-9]+)?(/[a-z0-9._-]+)*)?")) {
            throw new BadInputException("--image-registry '" + registry
                    + "' must be like registry.example.com:5000/mirror, with no scheme");
        }
    }

    String image(String reference) {
        return registry.isEmpty() || reference.startsWith(registry + "/")
                ? reference
                : registry + "/" + HOST.matcher(reference).replaceFirst("");
    }
}
