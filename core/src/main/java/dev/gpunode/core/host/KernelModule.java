package dev.gpunode.core.host;

import java.util.List;

/**
 * A loaded module.
 *
 * @param references its dependents, plus whatever else has it open
 * @param dependents the modules that use its symbols
 */
public record KernelModule(boolean unloading, int references, List<String> dependents) {
    public boolean isOpen() {
        return references > dependents.size();
    }

    /** The kernel spells a name with hyphens in one place and underscores in another. */
    static boolean isSameName(String one, String other) {
        return one.length() == other.length()
                && (one.equals(other) || one.replace('-', '_').equals(other.replace('-', '_')));
    }
}
