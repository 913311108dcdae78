package dev.gpunode.lab.sweep;

import dev.gpunode.lab.process.Directories;
import java.io.File;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.Optional;
import java.util.concurrent.Callable;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.Executors;
import java.util.function.Supplier;
import java.util.stream.Stream;
import picocli.CommandLine;
import picocli.CommandLine.Command;
import picocli.CommandLine.Option;
import picocli.CommandLine.Parameters;

/** Compiles each {@link Plant}, and runs the sweep in a new JVM in which the patched classes hide the shipped ones. */
@Command(
        name = "planted-faults",
        mixinStandardHelpOptions = true,
        description =
                "Breaks gpunode in known ways, and checks that the sweep detects each. Run it in the repository's root.")
final class Planting implements Callable<Integer> {
    @Parameters(paramLabel = "FAULT", description = "Default: all of ${COMPLETION-CANDIDATES}.")
    private List<Plant> plants = List.of(Plant.values());

    @Option(
            names = "--schedules",
            defaultValue = "20000",
            description = "The maximum number of schedules to search for one fault (default: ${DEFAULT-VALUE}).")
    private int schedules;

    public static void main(String[] arguments) {
        Sweep.quietly(() -> System.exit(new CommandLine(new Planting()).execute(arguments)));
    }

    @Override
    public Integer call() throws InterruptedException, ExecutionException {
        var pool = Executors.newFixedThreadPool(Runtime.getRuntime().availableProcessors());
        int missed = 0;
        try {
            var searches = plants.stream()
                    .distinct()
                    .<Callable<Boolean>>map(plant -> () -> isDetected(plant))
                    .toList();
            for (var search : pool.invokeAll(searches)) {
                missed += search.get() ? 0 : 1;
            }
        } finally {
            pool.shutdownNow();
        }
        System.out.println(missed == 0 ? "The sweep found every planted fault." : "The sweep missed " + missed + ".");
        return missed == 0 ? 0 : 1;
    }

    private boolean isDetected(Plant plant) throws IOException, InterruptedException {
        var found = search(plant);
        if (found.isEmpty()) {
            print(plant, "MISSED in " + schedules + " schedules");
            return false;
        }
        var run = found.get();
        // This JVM runs the shipped code. A run that fails here as well says nothing about the planted fault.
        if (violates(Run.named(run), plant)) {
            print(plant, "UNPROVEN: " + run + " breaks \"" + plant.guarantee + "\" even without the fault");
            return false;
        }
        print(
                plant,
                run + " breaks \"" + plant.guarantee + "\""
                        + (run.equals(plant.knownRun) ? "" : ". Record this run in Plant.java"));
        return true;
    }

    /** Returns the name of the first run that detects the fault. */
    private Optional<String> search(Plant plant) throws IOException, InterruptedException {
        var directory = Path.of("target", "planted", plant.name());
        Directories.delete(directory);
        plant.compile(Path.of(""), Files.createDirectories(directory));
        var result = directory.resolve("run.txt");
        int status = new ProcessBuilder(
                        Path.of(System.getProperty("java.home"), "bin", "java").toString(),
                        "-XX:+UseSerialGC",
                        "-XX:TieredStopAtLevel=1",
                        "-cp",
                        directory + File.pathSeparator + System.getProperty("java.class.path"),
                        Search.class.getName(),
                        plant.name(),
                        String.valueOf(schedules),
                        result.toString())
                .inheritIO()
                .start()
                .waitFor();
        if (status != 0) {
            throw new IllegalStateException("The search for " + plant + " failed with exit status " + status);
        }
        return Optional.of(Files.readString(result)).filter(name -> !name.isEmpty());
    }

    private static boolean violates(Run run, Plant plant) {
        return Sweep.attempt(() -> run.play(false, null))
                .filter(violation -> violation.rule().equals(plant.guarantee))
                .isPresent();
    }

    private static void print(Plant plant, String result) {
        System.out.println("%-26s %s".formatted(plant, result));
    }

    /** Runs in the patched JVM. It tries the known run, then the crash points that schedules seldom hit, then schedules. */
    static final class Search {
        private Search() {}

        /** Takes the fault, the maximum number of schedules, and the file for the name of the run that detects the fault. */
        public static void main(String[] arguments) throws IOException {
            var plant = Plant.valueOf(arguments[0]);
            var topic = plant.topic();
            var found = new StringBuilder();
            Sweep.quietly(() -> Stream.<Supplier<List<? extends Run>>>of(
                            () -> List.of(Run.named(plant.knownRun)),
                            () -> topic == null ? rareCrashPoints() : List.of(),
                            () -> Sweep.schedules(1, Integer.parseInt(arguments[1]), topic))
                    .flatMap(runs -> runs.get().stream())
                    .filter(run -> violates(run, plant))
                    .findFirst()
                    .ifPresent(run -> found.append(run.name())));
            Files.writeString(Path.of(arguments[2]), found);
        }

        private static List<CrashPoint> rareCrashPoints() {
            return CrashPoint.allOf(Transition.TAKEOVER).stream()
                    .filter(point -> point.fault().compareTo(CrashPoint.Fault.LOSE_REPLY) > 0)
                    .toList();
        }
    }
}
