package dev.gpunode.core.input;

/** Input that the user can correct. The message names the cause and the remedy, and is all that the user sees. */
public final class BadInputException extends RuntimeException {
    public BadInputException(String message) {
        super(message);
    }
}
