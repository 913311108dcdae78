package dev.gpunode.lab.bench;

import dev.gpunode.core.input.BadInputException;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.stream.Stream;

/** The keys of bench.json. Each measurement has a main key, and some have further keys for their floor and their parts. */
final class Keys {

    /** The main keys of a whole run. */
    static final List<String> USUAL = Stream.of(
                    AgentBench.KEYS,
                    TransitionBench.KEYS,
                    SlowPullBench.KEYS,
                    RolloutBench.KEYS,
                    FaultBench.KEYS,
                    FleetBench.KEYS_100,
                    FleetBench.KEYS_1000,
                    FleetBench.KEYS_5000,
                    SliceBench.KEYS,
                    WaitingBench.KEYS)
            .flatMap(List::stream)
            .toList();

    private static final List<String> WITH_FLOOR = Stream.of(
                    SlowPullBench.KEYS,
                    FaultBench.KEYS,
                    SliceBench.KEYS,
                    List.of("statusSeconds1000", "waitingStartSeconds1000", "waitingStartSeconds10000"))
            .flatMap(List::stream)
            .toList();

    private static final Map<String, String> PARTS = Map.of(
            "floorSeconds", "coldStartOverFloor",
            "coldStartSeconds", "coldStartOverFloor",
            "coldStartCpuSeconds", "coldStartOverFloor",
            "rolloutSeconds", "rolloutOverIdeal");

    private Keys() {}

    /** Returns the main key of the measurement that gives this figure. */
    static String mainKeyOf(String key) {
        var main = Stream.concat(USUAL.stream(), SoakBench.KEYS.stream()).toList();
        if (main.contains(key)) {
            return key;
        }
        return WITH_FLOOR.stream()
                .filter(each -> key.equals(each + Figures.FLOOR) || key.equals(each + Figures.OVER_FLOOR))
                .findAny()
                .or(() -> Optional.ofNullable(PARTS.get(key)))
                .orElseThrow(() -> new BadInputException(
                        "There is no figure '" + key + "'. Use some of: " + String.join(", ", main)));
    }
}
