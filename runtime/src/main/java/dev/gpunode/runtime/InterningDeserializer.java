package dev.gpunode.runtime;

import com.fasterxml.jackson.core.JsonParser;
import com.fasterxml.jackson.databind.BeanDescription;
import com.fasterxml.jackson.databind.DeserializationConfig;
import com.fasterxml.jackson.databind.DeserializationContext;
import com.fasterxml.jackson.databind.JsonDeserializer;
import com.fasterxml.jackson.databind.deser.BeanDeserializerModifier;
import com.fasterxml.jackson.databind.deser.std.DelegatingDeserializer;
import dev.gpunode.api.node.Assignment;
import dev.gpunode.api.node.DisruptionRequest;
import dev.gpunode.api.node.GpuInfo;
import dev.gpunode.api.node.ResolvedTarget;
import java.io.IOException;
import java.lang.ref.WeakReference;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.WeakHashMap;

/** Makes equal values of some immutable types share one object. Most of a GpuNode is the same on every node of a pool. */
final class InterningDeserializer extends BeanDeserializerModifier {
    private static final Set<Class<?>> TYPES =
            Set.of(Assignment.class, ResolvedTarget.class, GpuInfo.class, DisruptionRequest.class);

    private final Map<Object, WeakReference<Object>> known = new WeakHashMap<>();

    @Override
    public JsonDeserializer<?> modifyDeserializer(
            DeserializationConfig config, BeanDescription type, JsonDeserializer<?> plain) {
        return TYPES.contains(type.getBeanClass()) ? new Shared(plain) : plain;
    }

    private synchronized Object share(Object value) {
        var earlier = Optional.ofNullable(known.get(value)).map(WeakReference::get);
        if (earlier.isEmpty()) {
            known.put(value, new WeakReference<>(value));
        }
        return earlier.orElse(value);
    }

    private final class Shared extends DelegatingDeserializer {
        Shared(JsonDeserializer<?> plain) {
            super(plain);
        }

        @Override
        protected JsonDeserializer<?> newDelegatingInstance(JsonDeserializer<?> plain) {
            return new Shared(plain);
        }

        @Override
        public Object deserialize(JsonParser parser, DeserializationContext context) throws IOException {
            return share(super.deserialize(parser, context));
        }
    }
}
