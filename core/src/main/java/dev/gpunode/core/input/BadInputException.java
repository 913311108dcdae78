package dev.gpunode.core.input;

/** Input that the user can correct. The user sees only the message, so it must name the cause and the remedy. */
public final class BadInputException extends RuntimeException {
    public BadInputException(String message) {
        super(message);
    }
}
