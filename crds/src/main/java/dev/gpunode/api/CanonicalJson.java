package dev.gpunode.api;

import com.fasterxml.jackson.annotation.JsonInclude;
import com.fasterxml.jackson.core.JsonParser;
import com.fasterxml.jackson.core.JsonProcessingException;
import com.fasterxml.jackson.databind.DeserializationFeature;
import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.MapperFeature;
import com.fasterxml.jackson.databind.ObjectMapper;
import com.fasterxml.jackson.databind.ObjectWriter;
import com.fasterxml.jackson.databind.SerializationFeature;
import com.fasterxml.jackson.databind.cfg.JsonNodeFeature;
import com.fasterxml.jackson.databind.json.JsonMapper;
import com.fasterxml.jackson.databind.node.ObjectNode;
import com.fasterxml.jackson.datatype.jsr310.JavaTimeModule;
import java.lang.reflect.Method;
import java.nio.charset.StandardCharsets;
import java.security.MessageDigest;
import java.security.NoSuchAlgorithmException;
import java.util.Collection;
import java.util.HexFormat;
import java.util.List;
import java.util.Map;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/** Writes, hashes and parses records as JSON. Parsing is strict, because a record that is only partly understood must not be acted on or rewritten. */
public final class CanonicalJson {
    static final ObjectMapper JSON = JsonMapper.builder()
            .addModule(new JavaTimeModule())
            .defaultPropertyInclusion(
                    JsonInclude.Value.construct(JsonInclude.Include.NON_NULL, JsonInclude.Include.ALWAYS))
            .disable(SerializationFeature.WRITE_DATES_AS_TIMESTAMPS)
            .disable(MapperFeature.ALLOW_COERCION_OF_SCALARS)
            .enable(JsonNodeFeature.WRITE_PROPERTIES_SORTED)
            .enable(JsonParser.Feature.STRICT_DUPLICATE_DETECTION)
            .enable(DeserializationFeature.FAIL_ON_TRAILING_TOKENS, DeserializationFeature.FAIL_ON_NULL_FOR_PRIMITIVES)
            .build();

    private static final ObjectWriter WRITER = JSON.writer(SerializationFeature.ORDER_MAP_ENTRIES_BY_KEYS);

    private static final ClassValue<List<Part>> PARTS = new ClassValue<>() {
        @Override
        protected List<Part> computeValue(Class<?> type) {
            return Stream.of(type.getRecordComponents())
                    .map(part ->
                            new Part(part.getAccessor(), part.getAnnotatedType().isAnnotationPresent(Nullable.class)))
                    .toList();
        }
    };

    private record Part(Method accessor, boolean optional) {}

    private CanonicalJson() {}

    /** Returns the first bytes of a hash that does not depend on key order or on unset fields. Stored revisions rely on it. */
    public static String hash(Object value, int bytes) {
        try {
            var json = JSON.writeValueAsString(JSON.valueToTree(value));
            var digest = MessageDigest.getInstance("SHA-256").digest(json.getBytes(StandardCharsets.UTF_8));
            return HexFormat.of().formatHex(digest, 0, bytes);
        } catch (NoSuchAlgorithmException | JsonProcessingException e) {
            throw new IllegalArgumentException(e);
        }
    }

    /** Returns the record as it is stored. */
    public static ObjectNode tree(Record value) {
        return JSON.valueToTree(value);
    }

    /** Reverses {@link #tree}. It throws IllegalArgumentException if the JSON is corrupt or incomplete. */
    public static <T extends Record> T parse(JsonNode tree, Class<T> type) {
        try {
            var value = JSON.treeToValue(tree, type);
            requireComplete(value, type.getSimpleName());
            return value;
        } catch (JsonProcessingException e) {
            var problem = e.getCause() instanceof IllegalArgumentException cause
                    ? cause.getMessage()
                    : e.getOriginalMessage();
            throw new IllegalArgumentException(Messages.clip(String.valueOf(problem), 120), e);
        } catch (ReflectiveOperationException e) {
            throw new IllegalArgumentException(e.getMessage(), e);
        }
    }

    /** Copies a record into another type of record, whose components it has under the same names. */
    public static <T extends Record> T select(Record value, Class<T> type) {
        var names = PARTS.get(type).stream().map(part -> part.accessor.getName());
        return JSON.convertValue(tree(value).retain(names.toList()), type);
    }

    /** Returns the record as compact JSON, with the keys of its maps in order. */
    public static String write(Record value) {
        try {
            return WRITER.writeValueAsString(value);
        } catch (JsonProcessingException e) {
            throw new IllegalArgumentException(e);
        }
    }

    /** Parses strictly: a duplicate key or trailing text is an error. */
    public static JsonNode readTree(String text) throws JsonProcessingException {
        return JSON.readTree(text);
    }

    private static void requireComplete(@Nullable Object value, String name) throws ReflectiveOperationException {
        if (value == null) {
            throw new IllegalArgumentException(name + " is missing");
        } else if (value instanceof Map<?, ?> map) {
            requireComplete(map.values(), name);
        } else if (value instanceof Collection<?> items) {
            for (var item : items) {
                requireComplete(item, "an entry of " + name);
            }
        } else if (value instanceof Record) {
            for (var part : PARTS.get(value.getClass())) {
                var content = part.accessor.invoke(value);
                if (content != null || !part.optional) {
                    requireComplete(content, part.accessor.getName());
                }
            }
        }
    }
}
