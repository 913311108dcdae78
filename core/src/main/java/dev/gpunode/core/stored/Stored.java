package dev.gpunode.core.stored;

import java.util.Optional;

/** The result of reading a stored record. A record that cannot be read is never treated as absent. */
public sealed interface Stored<T> {
    record Absent<T>() implements Stored<T> {}

    record Present<T>(T value) implements Stored<T> {}

    /** The caller knows where the record is stored, and puts that name before the problem: "The file X is corrupt (...)". */
    record Unreadable<T>(String problem) implements Stored<T> {}

    default Optional<T> readable() {
        return this instanceof Present<T> present ? Optional.of(present.value()) : Optional.empty();
    }

    default boolean exists() {
        return !(this instanceof Absent<T>);
    }
}
