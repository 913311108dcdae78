package dev.gpunode.runtime;

import com.fasterxml.jackson.core.JsonGenerator;
import com.fasterxml.jackson.core.JsonParser;
import com.fasterxml.jackson.databind.BeanDescription;
import com.fasterxml.jackson.databind.DeserializationContext;
import com.fasterxml.jackson.databind.JsonDeserializer;
import com.fasterxml.jackson.databind.JsonMappingException;
import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.JsonSerializer;
import com.fasterxml.jackson.databind.ObjectMapper;
import com.fasterxml.jackson.databind.SerializationConfig;
import com.fasterxml.jackson.databind.SerializerProvider;
import com.fasterxml.jackson.databind.module.SimpleModule;
import com.fasterxml.jackson.databind.ser.BeanSerializerModifier;
import com.fasterxml.jackson.databind.ser.ResolvableSerializer;
import com.fasterxml.jackson.databind.util.TokenBuffer;
import dev.gpunode.api.skew.HasUnknownFields;
import dev.gpunode.api.skew.UnknownFieldFilter;
import java.io.IOException;

/** Reads gpunode's resources through an {@link UnknownFieldFilter}, and writes their unknown fields back. */
final class SkewModule extends SimpleModule {
    private final ObjectMapper json;

    private SkewModule(ObjectMapper json) {
        this.json = json;
        setDeserializerModifier(WrappingDeserializer.forTypes(HasUnknownFields.class::isAssignableFrom, this::read));
        setSerializerModifier(new BeanSerializerModifier() {
            @Override
            @SuppressWarnings("unchecked") // The plain serializer is for the type that was just checked.
            public JsonSerializer<?> modifySerializer(
                    SerializationConfig config, BeanDescription type, JsonSerializer<?> plain) {
                return HasUnknownFields.class.isAssignableFrom(type.getBeanClass())
                        ? new RestoringSerializer((JsonSerializer<HasUnknownFields>) plain)
                        : plain;
            }
        });
    }

    static ObjectMapper newMapper() {
        var json = new ObjectMapper();
        return json.registerModule(new SkewModule(json));
    }

    private Object read(JsonDeserializer<?> plain, JsonParser parser, DeserializationContext context)
            throws IOException {
        var filtered = UnknownFieldFilter.sift(context.readTree(parser), plain.handledType(), json);
        try (var known = json.treeAsTokens(filtered.known())) {
            known.nextToken();
            var resource = (HasUnknownFields) plain.deserialize(known, context);
            resource.keep(filtered.unknowns());
            return resource;
        }
    }

    private final class RestoringSerializer extends JsonSerializer<HasUnknownFields> implements ResolvableSerializer {
        private final JsonSerializer<HasUnknownFields> plain;

        RestoringSerializer(JsonSerializer<HasUnknownFields> plain) {
            this.plain = plain;
        }

        @Override
        public void resolve(SerializerProvider provider) throws JsonMappingException {
            ((ResolvableSerializer) plain).resolve(provider);
        }

        @Override
        public void serialize(HasUnknownFields resource, JsonGenerator out, SerializerProvider provider)
                throws IOException {
            if (resource.unknowns().isEmpty()) {
                plain.serialize(resource, out, provider);
                return;
            }
            try (var known = new TokenBuffer(json, false)) {
                plain.serialize(resource, known, provider);
                JsonNode whole = json.readTree(known.asParser());
                resource.unknowns().restoreIn(whole);
                whole.serialize(out, provider);
            }
        }
    }
}
