package dev.gpunode.core.host;

import java.util.Comparator;
import java.util.List;
import java.util.Optional;
import java.util.regex.Matcher;
import java.util.regex.Pattern;

/** A mount in the host's own namespace. */
public record Mount(int id, int parent, String point, boolean shared) {
    private static final Pattern LINE =
            Pattern.compile("([0-9]{1,9}) ([0-9]{1,9}) \\S+ \\S+ (\\S+) \\S+((?: \\S+){0,32}?) - .*");
    private static final Pattern ESCAPE = Pattern.compile("\\\\([0-3][0-7]{2})");

    /** One line of mountinfo. */
    public static Optional<Mount> parse(String line) {
        var fields = LINE.matcher(line);
        if (!fields.matches()) {
            return Optional.empty();
        }
        var point = ESCAPE.matcher(fields.group(3))
                .replaceAll(octal -> Matcher.quoteReplacement(Character.toString(Integer.parseInt(octal.group(1), 8))));
        int id = Integer.parseInt(fields.group(1));
        int parent = Integer.parseInt(fields.group(2));
        return Optional.of(new Mount(id, parent, point, fields.group(4).contains(" shared:")));
    }

    public boolean isWithin(String directory) {
        return point.equals(directory) || point.startsWith(directory + "/");
    }

    /** Returns the mount at the shortest mount point. Of several stacked mounts, it is the one that was mounted last. */
    public static Optional<Mount> outermost(List<Mount> mounts) {
        return mounts.stream()
                .filter(mount ->
                        mounts.stream().noneMatch(over -> over.parent == mount.id && over.point.equals(mount.point)))
                .min(Comparator.comparing((Mount mount) -> mount.point.length()).thenComparing(mount -> -mount.id));
    }

    /** Whether unmounting this mount, or one below it, would propagate to its peers. */
    public boolean propagates(List<Mount> mounts) {
        return shared
                || mounts.stream().anyMatch(child -> child.parent == id && child.id != id && child.propagates(mounts));
    }
}
