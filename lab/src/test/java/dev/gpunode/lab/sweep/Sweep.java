package dev.gpunode.lab.sweep;

import dev.gpunode.api.Messages;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.TreeMap;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.ConcurrentSkipListMap;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.concurrent.atomic.LongAdder;
import java.util.function.Consumer;
import java.util.stream.Collectors;
import java.util.stream.IntStream;
import java.util.stream.LongStream;
import java.util.stream.Stream;
import org.slf4j.LoggerFactory;

/** Plays runs on every core, and counts the results. */
final class Sweep {
    private static final int AUDIT_ONE_IN = 500;
    private static final int TRACE_LINES = 40;
    private static final int PROGRESS_EVERY = 2000;

    final LongAdder runs = new LongAdder();
    final LongAdder writes = new LongAdder();
    final LongAdder passes = new LongAdder();
    final LongAdder faults = new LongAdder();
    /** The runs in which a lasting fault stopped a node until an admin acted. */
    final LongAdder stopped = new LongAdder();
    /** The same runs, by fault. A run counts once for each of its causes. */
    final Map<String, Long> causes = new ConcurrentSkipListMap<>();
    /** By the name of the run. */
    final Map<String, Violation> violations = new ConcurrentSkipListMap<>();

    private final Set<String> kinds = ConcurrentHashMap.newKeySet();
    private final Consumer<String> news;

    Sweep() {
        this(line -> {});
    }

    /** @param news receives the progress, and the first violation of each kind when it is found */
    Sweep(Consumer<String> news) {
        this.news = news;
    }

    /** Turns off gpunode's own log, which would hide the traces. */
    static void quietly(Runnable work) {
        var logger = (ch.qos.logback.classic.Logger) LoggerFactory.getLogger("dev.gpunode");
        var level = logger.getLevel();
        logger.setLevel(ch.qos.logback.classic.Level.OFF);
        try {
            work.run();
        } finally {
            logger.setLevel(level);
        }
    }

    /** A transition that fails without any fault is in every sample. */
    static List<Run> crashPoints(List<Transition> transitions, int every) {
        var all = transitions.stream()
                .flatMap(transition -> CrashPoint.allOf(transition).stream())
                .toList();
        return IntStream.range(0, all.size())
                .filter(i -> i % every == 0 || all.get(i).write() == Integer.MAX_VALUE)
                .<Run>mapToObj(all::get)
                .toList();
    }

    static List<Run> schedules(long firstSeed, int count) {
        return schedules(firstSeed, count, null);
    }

    /** @param topic null for every seed */
    static List<Run> schedules(long firstSeed, int count, Schedule.Topic topic) {
        return LongStream.iterate(firstSeed, seed -> seed + 1)
                .filter(seed -> topic == null || topic.isCoveredBy(seed))
                .limit(count)
                .<Run>mapToObj(Schedule::new)
                .toList();
    }

    Sweep play(List<Run> all, int threads) {
        var next = new AtomicInteger();
        var workers = Stream.generate(() -> new Thread(() -> {
                    for (int i = next.getAndIncrement(); i < all.size(); i = next.getAndIncrement()) {
                        play(all.get(i), i % AUDIT_ONE_IN == AUDIT_ONE_IN / 10);
                    }
                }))
                .limit(threads)
                .toList();
        workers.forEach(Thread::start);
        try {
            for (var worker : workers) {
                worker.join();
            }
        } catch (InterruptedException e) {
            throw new IllegalStateException(e);
        }
        Violation.unless(runs.sum() == all.size(), "the sweep's own count", () -> "a worker died");
        return this;
    }

    private void play(Run run, boolean audited) {
        attempt(() -> {
                    var tally = run.play(audited, null);
                    writes.add(tally.writes());
                    passes.add(tally.passes());
                    faults.add(tally.faults());
                    stopped.add(tally.neededAdmin().isEmpty() ? 0 : 1);
                    tally.neededAdmin().forEach(cause -> causes.merge(cause, 1L, Long::sum));
                })
                .ifPresent(violation -> {
                    violations.put(run.name(), violation);
                    if (kinds.add(violation.kind())) {
                        news.accept(run.name() + " " + violation.getMessage());
                    }
                });
        runs.increment();
        if (runs.sum() % PROGRESS_EVERY == 0) {
            news.accept("%,d runs, %d violations, at %tT"
                    .formatted(runs.sum(), violations.size(), System.currentTimeMillis()));
        }
    }

    /** Returns the run's violation, if it has one. An unexpected exception counts as one. */
    static Optional<Violation> attempt(Runnable run) {
        try {
            run.run();
            return Optional.empty();
        } catch (Violation violation) {
            return Optional.of(violation);
        } catch (RuntimeException e) {
            return Optional.of(new Violation(
                    "P1 no crash",
                    e + " at " + Stream.of(e.getStackTrace()).limit(6).toList()));
        }
    }

    /** A line for each kind of violation, the most frequent first, with runs that show it. */
    String kinds() {
        return violations.keySet().stream()
                .collect(Collectors.groupingBy(name -> violations.get(name).kind(), TreeMap::new, Collectors.toList()))
                .entrySet()
                .stream()
                .sorted(Comparator.comparing(kind -> -kind.getValue().size()))
                .map(kind -> "%6d  %s  [%s]%n"
                        .formatted(
                                kind.getValue().size(),
                                kind.getKey(),
                                kind.getValue().stream().limit(10).collect(Collectors.joining(" "))))
                .collect(Collectors.joining());
    }

    /** For each broken rule: how often, and the end of one run's trace. Empty if all is well. */
    String failures() {
        var byRule = new TreeMap<String, List<String>>();
        violations.forEach((name, violation) -> byRule.computeIfAbsent(violation.rule(), rule -> new ArrayList<>())
                .add(name));
        var lines = new ArrayList<String>();
        byRule.forEach((rule, names) -> {
            var trace = new ArrayList<String>();
            attempt(() -> Run.named(names.get(0)).play(false, trace));
            lines.add("== " + rule + ", in " + Messages.count(names.size(), "run") + ": " + Messages.some(names));
            int cut = Math.max(0, trace.size() - TRACE_LINES);
            trace.subList(0, cut).stream()
                    .filter(line -> line.contains(" FAULT ") || line.contains(" ADMIN "))
                    .forEach(lines::add);
            lines.add("...");
            lines.addAll(trace.subList(cut, trace.size()));
            lines.add(violations.get(names.get(0)).getMessage());
            lines.add("Replay it with: make crash-sweep SWEEP='--replay " + names.get(0) + "'\n");
        });
        return String.join("\n", lines);
    }
}
