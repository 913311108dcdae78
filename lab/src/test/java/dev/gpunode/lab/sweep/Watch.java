package dev.gpunode.lab.sweep;

import java.util.ArrayDeque;
import java.util.Deque;
import java.util.Map;
import java.util.TreeMap;
import java.util.function.BiConsumer;

/** One watch of one kind of object. Its events arrive in order, but it can fall behind, or break and list again. */
final class Watch<T> {
    private record Event<T>(String key, T value, long due) {}

    private final Timeline time;
    private final BiConsumer<String, T> receiver;
    private final Deque<Event<T>> queue = new ArrayDeque<>();
    private final Map<String, T> delivered = new TreeMap<>();
    private final Alarm delivery;
    private long stalledUntil = -1;
    private long behindSince = Timeline.NEVER;
    private long lag;
    private boolean dropping;
    private boolean behind;

    Watch(Timeline time, BiConsumer<String, T> receiver) {
        this.time = time;
        this.receiver = receiver;
        delivery = new Alarm(time, this::deliver);
    }

    /** Null means that the object was deleted. */
    void send(String key, T value) {
        behindSince = Math.min(behindSince, time.now());
        if (dropping) {
            queue.removeIf(event -> event.key.equals(key));
        }
        queue.add(new Event<>(key, value, time.now() + lag));
        delivery.in(time.between(1, 30));
    }

    /**
     * Delivers nothing for this long. It then delivers every version in order, or with {@code drop} only each object's
     * last version.
     */
    void stall(long duration, boolean drop) {
        stalledUntil = Math.max(stalledUntil, time.now() + duration);
        dropping = drop;
        behind = !drop;
    }

    /** Delays each later event by this long, as a busy API server would. */
    void lag(long delay) {
        lag = delay;
    }

    /** A new process lists from a replica of the API server that is as far behind as this watch. */
    void replay() {
        delivered.forEach(receiver);
    }

    void deliver() {
        if (time.now() < stalledUntil) {
            delivery.in(stalledUntil - time.now());
            return;
        }
        dropping = false;
        while (!queue.isEmpty()) {
            if (queue.peek().due > time.now()) {
                delivery.in(queue.peek().due - time.now());
                return;
            }
            var event = queue.poll();
            delivered.compute(event.key, (key, old) -> event.value);
            receiver.accept(event.key, event.value);
            if (behind && !queue.isEmpty()) {
                delivery.in(time.between(1, 200));
                return;
            }
        }
        behind = false;
        behindSince = Timeline.NEVER;
    }

    /** Every change before this time has been delivered. */
    long horizon() {
        return Math.min(behindSince, time.now());
    }
}
