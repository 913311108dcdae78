package dev.gpunode.lab.sweep;

import java.io.File;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.stream.Stream;

/** Compiles each {@link Plant}, puts it ahead of gpunode's own classes in a new JVM, and requires the sweep to find it. */
final class Planting {
    private static final int MAX_SCHEDULES = 20_000;

    private Planting() {}

    /** Takes the names of the faults to plant; with none, all. Runs in the repository's root. */
    public static void main(String[] names) throws IOException, InterruptedException {
        var classPath = System.getProperty("java.class.path");
        int missed = 0;
        for (var plant : names.length == 0
                ? List.of(Plant.values())
                : Stream.of(names).map(Plant::valueOf).toList()) {
            var directory = Files.createDirectories(Path.of("target", "planted", plant.name()));
            plant.compile(Path.of(""), directory);
            var java = Path.of(System.getProperty("java.home"), "bin", "java").toString();
            var search = new ProcessBuilder(
                    java,
                    "-XX:+UseSerialGC",
                    "-XX:TieredStopAtLevel=1",
                    "-cp",
                    directory + File.pathSeparator + classPath,
                    Search.class.getName(),
                    plant.name());
            missed += search.inheritIO().start().waitFor() == 0 ? 0 : 1;
        }
        System.out.println(missed == 0 ? "The sweep found every planted fault." : "The sweep missed " + missed + ".");
        System.exit(missed == 0 ? 0 : 1);
    }

    /** Plays some of the sweep's own crash points, and then its schedules, until one breaks the rule. */
    static final class Search {
        private Search() {}

        public static void main(String[] name) {
            var plant = Plant.valueOf(name[0]);
            Sweep.quietly(() -> {
                var found = Stream.<Run>concat(
                                CrashPoint.allOf(Transition.TAKEOVER).stream()
                                        .filter(point -> point.fault().compareTo(CrashPoint.Fault.LOSE_REPLY) > 0),
                                Sweep.schedules(1, MAX_SCHEDULES).stream())
                        .filter(run -> Sweep.attempt(() -> run.play(false, null))
                                .filter(violation -> violation.rule().equals(plant.rule))
                                .isPresent())
                        .findFirst();
                System.out.printf(
                        "%-26s %s%n",
                        plant,
                        found.map(run -> run.name() + " breaks \"" + plant.rule + "\"")
                                .orElse("MISSED"));
                System.exit(found.isPresent() ? 0 : 1);
            });
        }
    }
}
