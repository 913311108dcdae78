package dev.gpunode.api.policy;

/** A record refuses the value of one of its own fields. The parser knows only the path of the record. */
public final class InvalidFieldException extends IllegalArgumentException {
    private final String field;

    InvalidFieldException(String field, String message) {
        super(message);
        this.field = field;
    }

    public String field() {
        return field;
    }
}
