package dev.gpunode.lab.sweep;

import static org.assertj.core.api.Assertions.assertThat;

import java.io.IOException;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.api.parallel.Isolated;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.EnumSource;

/** A fixed part of {@code make crash-sweep}. */
@Isolated("it silences gpunode's log")
class SweepIT {
    private static final int SCHEDULES = 150;
    /** Has no common factor with the number of faults at a write, so that every kind of fault is sampled. */
    private static final int EVERY = 101;

    @Test
    void someCrashPointsOfEveryTransitionBreakNoGuarantee() {
        Sweep.quietly(() -> {
            var some = Sweep.crashPoints(List.of(Transition.values()), EVERY);
            assertThat(some).hasSizeGreaterThan(Transition.values().length);
            assertThat(new Sweep().play(some, 2).failures()).isEmpty();
        });
    }

    @Test
    void theFirstSchedulesBreakNoGuarantee() {
        Sweep.quietly(() -> {
            var sweep = new Sweep().play(Sweep.schedules(1, SCHEDULES), 2);
            assertThat(sweep.failures()).isEmpty();
            assertThat(sweep.faults.sum()).isGreaterThanOrEqualTo(3L * SCHEDULES);
        });
    }

    @Test
    void aRunTakesTheSameCourseWhenItsReadingsAreAudited() {
        Sweep.quietly(() -> {
            var first = new ArrayList<String>();
            var second = new ArrayList<String>();
            Run.named("seed:7").play(false, first);
            Run.named("seed:7").play(true, second);
            assertThat(second).isEqualTo(first).anyMatch(line -> line.contains("FAULT"));
        });
    }

    @ParameterizedTest
    @EnumSource
    void eachPlantedFaultStillFitsTheSource(Plant plant, @TempDir Path directory) throws IOException {
        plant.compile(Path.of(System.getProperty("gpunode.source")), directory);

        assertThat(directory).isDirectoryRecursivelyContaining("glob:**.class");
    }
}
