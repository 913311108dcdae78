package dev.gpunode.core.nvidia;

import java.util.List;
import java.util.regex.Pattern;

/**
 * A GPU instance.
 *
 * @param computeInstances their profiles
 */
public record MigInstance(int id, String profile, int start, List<String> computeInstances) {
    private static final Pattern SHARED = Pattern.compile("[0-9]+c\\..*");

    /** False once it is shared among compute instances, which are named like 1c.3g.40gb. */
    public boolean isWhole() {
        return computeInstances.stream()
                .noneMatch(name -> name.contains("c.") && SHARED.matcher(name).matches());
    }
}
