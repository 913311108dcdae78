package dev.gpunode.lab.sweep;

import com.fasterxml.jackson.databind.ObjectMapper;
import dev.gpunode.core.input.BadInputException;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.ArrayList;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.concurrent.Callable;
import picocli.CommandLine;
import picocli.CommandLine.Command;
import picocli.CommandLine.Option;

@Command(
        name = "crash-sweep",
        mixinStandardHelpOptions = true,
        description = "Crashes gpunode at every write, and searches random schedules of faults.")
final class SweepCommand implements Callable<Integer> {
    @Option(names = "--schedules", defaultValue = "100000", description = "How many (default: ${DEFAULT-VALUE}).")
    private int schedules;

    @Option(
            names = "--first-seed",
            defaultValue = "1",
            description = "The schedules' seeds count up from it (default: 1).")
    private long firstSeed;

    @Option(names = "--no-crash-points", description = "Play only the schedules.")
    private boolean noCrashPoints;

    @Option(
            names = "--transitions",
            split = ",",
            paramLabel = "NAME",
            description = "Play only the crash points of these transitions. Default: all.")
    private List<Transition> transitions = List.of(Transition.values());

    @Option(
            names = "--only",
            paramLabel = "TOPIC",
            description = "Play only the schedules that cover one of: ${COMPLETION-CANDIDATES}.")
    private Schedule.Topic topic;

    @Option(
            names = "--every",
            defaultValue = "1",
            paramLabel = "N",
            description =
                    "Play only every Nth crash point. To sample every kind of fault, N must have no common factor with 10.")
    private int every;

    @Option(names = "--threads", description = "Default: one for each core.")
    private int threads = Runtime.getRuntime().availableProcessors();

    @Option(names = "--replay", paramLabel = "RUN", description = "Print the whole trace of one run, and nothing else.")
    private String replay;

    @Option(names = "--traces", description = "Print the end of one trace for each broken rule.")
    private boolean traces;

    @Option(names = "--out", defaultValue = "target/crash-sweep.json", description = "Default: ${DEFAULT-VALUE}.")
    private Path out;

    public static void main(String[] arguments) {
        Sweep.quietly(() -> System.exit(new CommandLine(new SweepCommand())
                .setExecutionExceptionHandler((problem, line, parsed) -> {
                    if (!(problem instanceof BadInputException)) {
                        throw problem;
                    }
                    System.err.println(problem.getMessage());
                    return 2;
                })
                .execute(arguments)));
    }

    @Override
    public Integer call() throws IOException {
        if (schedules < 0 || threads < 1 || every < 1) {
            throw new BadInputException("--schedules must be at least 0, and --threads and --every at least 1");
        }
        return replay == null ? sweep() : replay(Run.named(replay));
    }

    private static int replay(Run run) {
        var trace = new ArrayList<String>();
        var violation = Sweep.attempt(() -> run.play(true, trace));
        trace.forEach(System.out::println);
        System.out.println(violation.map(Violation::getMessage).orElse("No guarantee was broken."));
        return violation.isPresent() ? 1 : 0;
    }

    private int sweep() throws IOException {
        Files.deleteIfExists(out);
        long start = System.nanoTime();
        var points = new Sweep(System.out::println)
                .play(noCrashPoints ? List.of() : Sweep.crashPoints(transitions, every), threads);
        System.out.printf(
                "%,d crash points, %d violations. Now %,d schedules...%n",
                points.runs.sum(), points.violations.size(), schedules);
        var cpu = cpuTime();
        var random = new Sweep(System.out::println).play(Sweep.schedules(firstSeed, schedules, topic), threads);
        var figures = new LinkedHashMap<String, Object>();
        figures.put("scenarios", noCrashPoints ? 0 : transitions.size());
        figures.put("crashPoints", points.runs.sum());
        figures.put("schedules", random.runs.sum());
        figures.put("violations", points.violations.size() + random.violations.size());
        figures.put("recordedWrites", points.runs.sum() / CrashPoint.Fault.values().length);
        figures.put("scheduleFaults", random.faults.sum());
        figures.put("scheduleWrites", random.writes.sum());
        figures.put("schedulePasses", random.passes.sum());
        figures.put("neededAdmin", neededAdmin(random));
        figures.put("cpuMicrosecondsPerSchedule", cpuTime().minus(cpu).toNanos() / 1000 / Math.max(1, schedules));
        figures.put("seconds", Duration.ofNanos(System.nanoTime() - start).toSeconds());
        var json = new ObjectMapper().writerWithDefaultPrettyPrinter().writeValueAsString(figures) + "\n";
        Files.createDirectories(out.toAbsolutePath().getParent());
        Files.writeString(out, json);
        System.out.print(
                (traces ? points.failures() + random.failures() : "") + points.kinds() + random.kinds() + json);
        return points.violations.isEmpty() && random.violations.isEmpty() ? 0 : 1;
    }

    /** A schedule that needs an admin though no fault lasts is a violation too. */
    private static Map<String, Object> neededAdmin(Sweep sweep) {
        long unexplained = sweep.violations.values().stream()
                .filter(violation -> violation.rule().equals(Verdict.UNAIDED))
                .count();
        var figures = new LinkedHashMap<String, Object>();
        figures.put("total", sweep.stopped.sum() + unexplained);
        figures.put("temporaryFaultsOnly", unexplained);
        figures.put("byCause", sweep.causes);
        return figures;
    }

    private static Duration cpuTime() {
        return ProcessHandle.current().info().totalCpuDuration().orElse(Duration.ZERO);
    }
}
