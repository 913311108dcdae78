package dev.gpunode.core.stored;

import java.util.Optional;

/** What reading a stored record gave. Unreadable is never absent. */
public sealed interface Stored<T> {
    record Absent<T>() implements Stored<T> {}

    record Present<T>(T value) implements Stored<T> {}

    /** The problem completes a sentence that begins with the record's name. */
    record Unreadable<T>(String problem) implements Stored<T> {}

    default Optional<T> readable() {
        return this instanceof Present<T> present ? Optional.of(present.value()) : Optional.empty();
    }

    default boolean exists() {
        return !(this instanceof Absent<T>);
    }
}
