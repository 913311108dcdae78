package dev.gpunode.core.stored;

import com.fasterxml.jackson.core.JsonProcessingException;
import com.fasterxml.jackson.databind.node.ObjectNode;
import dev.gpunode.api.CanonicalJson;
import dev.gpunode.api.Messages;
import java.util.List;
import org.jspecify.annotations.Nullable;

/**
 * The format of a record that outlives the program that wrote it. An earlier version is migrated in memory when it is read. The stored
 * text is replaced only when the record next changes.
 *
 * @param migrations the first converts version 1 to 2, the second 2 to 3, and so on. Append a migration to raise the version
 */
public record StoredFormat<T extends Record>(Class<T> type, List<Migration> migrations) {
    /** Four times the size limit for all annotations of a Node. */
    private static final int MAX_LENGTH = 1 << 20;

    private static final String VERSION_FIELD = "formatVersion";

    /** Converts the JSON of one version to the next, in place. It throws IllegalArgumentException if the JSON is corrupt. */
    @FunctionalInterface
    public interface Migration {

        void apply(ObjectNode json);
    }

    public int version() {
        return migrations.size() + 1;
    }

    public Stored<T> read(@Nullable String text) {
        if (text == null) {
            return new Stored.Absent<>();
        }
        if (text.length() > MAX_LENGTH) {
            return new Stored.Unreadable<>("is corrupt (it is longer than " + MAX_LENGTH + " characters)");
        }
        try {
            int version = version();
            var tree = CanonicalJson.readTree(text);
            var found = tree.path(VERSION_FIELD);
            if (found.isIntegralNumber() && found.asLong() > version) {
                return new Stored.Unreadable<>(
                        "has format version " + found + ", and this release reads up to " + version);
            }
            if (!found.isInt() || found.asInt() < 1) {
                return new Stored.Unreadable<>("is corrupt (it has no valid " + VERSION_FIELD + ")");
            }
            ObjectNode content = ((ObjectNode) tree).without(VERSION_FIELD);
            migrations.subList(found.asInt() - 1, version - 1).forEach(migration -> migration.apply(content));
            return new Stored.Present<>(CanonicalJson.parse(content, type));
        } catch (JsonProcessingException e) {
            return new Stored.Unreadable<>(
                    "is corrupt (" + Messages.clip(String.valueOf(e.getOriginalMessage()), 120) + ")");
        } catch (IllegalArgumentException e) {
            return new Stored.Unreadable<>("is corrupt (" + e.getMessage() + ")");
        }
    }

    public String write(T value) {
        return "{\"" + VERSION_FIELD + "\":" + version() + ","
                + CanonicalJson.write(value).substring(1);
    }
}
