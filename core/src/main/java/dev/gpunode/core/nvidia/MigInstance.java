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

    /** Returns false if it is split into compute instances, which have names such as 1c.3g.40gb. */
    public boolean isWhole() {
        return computeInstances.stream()
                .noneMatch(name -> name.contains("c.") && SHARED.matcher(name).matches());
    }
}
