package dev.gpunode.lab.sweep;

import java.time.Clock;
import java.time.Instant;
import java.time.ZoneId;
import java.time.ZoneOffset;
import java.util.List;
import java.util.PriorityQueue;
import java.util.function.Supplier;

/** The simulated clock, its scheduled events, and the only source of random numbers. Times are in milliseconds. */
final class Timeline extends Clock {
    static final long SECOND = 1000;
    static final long MINUTE = 60 * SECOND;
    static final long NEVER = Long.MAX_VALUE;

    private static final long MAX_EVENTS = 100_000;
    private static final long EPOCH = Instant.parse("2030-01-07T00:00:00Z").toEpochMilli();

    private record Event(long at, long order, Runnable action) implements Comparable<Event> {
        @Override
        public int compareTo(Event other) {
            return at != other.at ? Long.compare(at, other.at) : Long.compare(order, other.order);
        }
    }

    private final PriorityQueue<Event> events = new PriorityQueue<>();
    private final java.util.SplittableRandom random;
    private List<String> trace;
    private long now;
    private long order;

    /** @param trace receives a line for each event, or null */
    Timeline(long seed, List<String> trace) {
        this.random = new java.util.SplittableRandom(seed);
        this.trace = trace;
    }

    long now() {
        return now;
    }

    long between(long least, long most) {
        return random.nextLong(least, most + 1);
    }

    boolean oneIn(int cases) {
        return random.nextInt(cases) == 0;
    }

    <T> T pick(List<T> choices) {
        return choices.get(random.nextInt(choices.size()));
    }

    void after(long delay, Runnable action) {
        Violation.unless(order < MAX_EVENTS, "P5 it comes to rest", () -> "the events never end");
        events.add(new Event(now + delay, order++, action));
    }

    /** Sets the clock forward. Events that become due run in the next {@link #pass}. */
    void skipTo(long time) {
        now = time;
    }

    /**
     * Lets time pass. An actor calls this in the middle of a reconcile, so that others can act between its read and its
     * write.
     */
    void pass(long time) {
        long end = now + time;
        while (!events.isEmpty() && events.peek().at <= end) {
            var event = events.poll();
            now = Math.max(now, event.at);
            event.action.run();
        }
        now = Math.max(now, end);
    }

    void tellTo(List<String> newTrace) {
        trace = newTrace;
    }

    void tell(Supplier<String> line) {
        if (trace != null) {
            trace.add("%4d:%06.3f %s".formatted(now / MINUTE, now % MINUTE / 1000.0, line.get()));
        }
    }

    @Override
    public long millis() {
        return EPOCH + now;
    }

    @Override
    public Instant instant() {
        return Instant.ofEpochMilli(millis());
    }

    @Override
    public ZoneId getZone() {
        return ZoneOffset.UTC;
    }

    @Override
    public Clock withZone(ZoneId zone) {
        throw new UnsupportedOperationException();
    }
}
