package dev.gpunode.core.health;

import java.util.Map;

/**
 * What one query of nvidia-smi showed about one GPU.
 *
 * @param conditions whether each condition holds. One that is unknown is left out
 */
public record SmiAnswer(Map<SmiCondition, Boolean> conditions) {
    /** nvidia-smi ended, but printed nothing that could be understood about this GPU. */
    public static final SmiAnswer UNKNOWN = new SmiAnswer(Map.of(SmiCondition.HUNG, false));

    public static final SmiAnswer HUNG = new SmiAnswer(Map.of(SmiCondition.HUNG, true));
}
