package dev.gpunode.lab.simulator.host;

import java.lang.reflect.Field;
import java.lang.reflect.Modifier;
import java.util.Collection;
import java.util.LinkedHashMap;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.UUID;
import java.util.stream.Stream;

/** 64-bit hashes of the parts of a kernel's state. They walk the fields, so they follow the simulator as that grows. */
public final class Fingerprint {
    /** These are constant during a boot, or are hashed separately. */
    private static final Set<Class<?>> SKIPPED = Set.of(
            Hardware.class,
            Machine.class,
            HotPlug.class,
            Processes.class,
            Services.class,
            Waits.class,
            Kernel.class,
            KernelLog.class,
            DeviceHealth.class);

    private static final Set<String> SKIPPED_NAMES = Set.of(
            "installed", "bootId", "mounts", "firmwarePath", "openFiles", "users", "nextId", "options", "shuttingDown");

    private static final ClassValue<Field[]> FIELDS = new ClassValue<>() {
        @Override
        protected Field[] computeValue(Class<?> type) {
            // The kernel's parts refer to each other. Each is walked once, from the kernel.
            var parts = Stream.of(Kernel.class.getDeclaredFields())
                    .map(Field::getType)
                    .filter(part -> type != Kernel.class && part.getPackage() == Kernel.class.getPackage())
                    .toList();
            var fields = Stream.of(type.getDeclaredFields())
                    .filter(field ->
                            !Modifier.isStatic(field.getModifiers()) && !SKIPPED_NAMES.contains(field.getName()))
                    .filter(field -> !SKIPPED.contains(field.getType()) && !parts.contains(field.getType()))
                    .toArray(Field[]::new);
            Field.setAccessible(fields, true);
            return fields;
        }
    };

    private Fingerprint() {}

    /** The bus and the loaded modules, without how many files are open. */
    static long ofDevices(Kernel kernel) {
        return walk(kernel, false);
    }

    static Map<Integer, Long> ofProcesses(Kernel kernel) {
        var states = new LinkedHashMap<Integer, Long>();
        for (var running : kernel.processes.all()) {
            long hash = mix(running.pid(), running.process().hashCode());
            for (var node : running.nodes()) {
                hash = mix(hash, node.path().hashCode());
            }
            states.put(running.pid(), hash);
        }
        return states;
    }

    static long of(Object part) {
        return walk(part, false);
    }

    public static long mix(long hash, long more) {
        // The first product keeps two pairs apart that differ in the same bits, such as 195:0 with nvidia0 and 195:1
        // with nvidia1.
        long mixed = (hash * 0xd6e8feb86659fd93L ^ more) * 0x9e3779b97f4a7c15L + 0x632be59bd9b4e019L;
        return (mixed ^ (mixed >>> 29)) * 0xbf58476d1ce4e5b9L;
    }

    private static long walk(Object value, boolean inDevice) {
        if (value == null) {
            return 1;
        } else if (value instanceof String
                || value instanceof Integer
                || value instanceof Boolean
                || value instanceof UUID) {
            return value.hashCode();
        } else if (value instanceof PciFunction function) {
            return function.address().hashCode();
        } else if (value instanceof PciDriver driver) {
            return driver.name().hashCode();
        } else if (value instanceof KernelModule module) {
            return module.name().hashCode();
        } else if (value instanceof Device device && inDevice) {
            return device.address().hashCode();
        } else if (value instanceof Enum<?> constant) {
            return constant.ordinal();
        } else if (value instanceof Optional<?> maybe) {
            return walk(maybe.orElse(null), inDevice);
        }
        long hash = value instanceof Device device && device.users > 0 ? 4 : 2;
        if (value instanceof Map<?, ?> map) {
            for (var entry : map.entrySet()) {
                hash += mix(mix(3, walk(entry.getKey(), inDevice)), walk(entry.getValue(), inDevice));
            }
        } else if (value instanceof Collection<?> items) {
            for (var item : items) {
                hash = mix(hash, walk(item, inDevice));
            }
        } else if (value.getClass().getPackage() != Kernel.class.getPackage()) {
            return value.toString().hashCode();
        } else {
            for (var field : FIELDS.get(value.getClass())) {
                hash = mix(hash, walk(read(field, value), inDevice || value instanceof Device));
            }
        }
        return hash;
    }

    private static Object read(Field field, Object owner) {
        try {
            return field.get(owner);
        } catch (IllegalAccessException e) {
            throw new IllegalStateException(e);
        }
    }
}
