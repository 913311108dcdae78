package dev.gpunode.runtime;

import com.fasterxml.jackson.core.JsonParser;
import com.fasterxml.jackson.databind.BeanDescription;
import com.fasterxml.jackson.databind.DeserializationConfig;
import com.fasterxml.jackson.databind.DeserializationContext;
import com.fasterxml.jackson.databind.JsonDeserializer;
import com.fasterxml.jackson.databind.deser.BeanDeserializerModifier;
import com.fasterxml.jackson.databind.deser.std.DelegatingDeserializer;
import java.io.IOException;
import java.util.function.Predicate;

/** Runs a step of gpunode's own around Jackson's plain deserializer. */
final class WrappingDeserializer extends DelegatingDeserializer {
    interface Wrapper {
        Object read(JsonDeserializer<?> plain, JsonParser parser, DeserializationContext context) throws IOException;
    }

    private final Wrapper wrapper;

    private WrappingDeserializer(JsonDeserializer<?> plain, Wrapper wrapper) {
        super(plain);
        this.wrapper = wrapper;
    }

    static BeanDeserializerModifier forTypes(Predicate<Class<?>> types, Wrapper wrapper) {
        return new BeanDeserializerModifier() {
            @Override
            public JsonDeserializer<?> modifyDeserializer(
                    DeserializationConfig config, BeanDescription type, JsonDeserializer<?> plain) {
                return types.test(type.getBeanClass()) ? new WrappingDeserializer(plain, wrapper) : plain;
            }
        };
    }

    @Override
    protected JsonDeserializer<?> newDelegatingInstance(JsonDeserializer<?> plain) {
        return new WrappingDeserializer(plain, wrapper);
    }

    @Override
    public Object deserialize(JsonParser parser, DeserializationContext context) throws IOException {
        return wrapper.read(getDelegatee(), parser, context);
    }
}
