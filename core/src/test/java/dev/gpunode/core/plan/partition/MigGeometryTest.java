package dev.gpunode.core.plan.partition;

import static org.assertj.core.api.Assertions.assertThat;

import dev.gpunode.api.hardware.DeviceId;
import dev.gpunode.core.nvidia.MigInstance;
import dev.gpunode.core.nvidia.MigProfile;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import org.junit.jupiter.api.Test;

class MigGeometryTest {
    private static final List<MigProfile> H100 = MigProfile.knownFor(DeviceId.parse("2330"));

    private static Optional<List<String>> fit(Map<String, Integer> wanted, MigInstance... existing) {
        return MigGeometry.fit(wanted, H100, List.of(existing))
                .map(places -> places.stream()
                        .map(place -> place.profile().name() + "@" + place.start())
                        .toList());
    }

    @Test
    void putsALargeInstanceWhereTheSmallOnesStillFit() {
        assertThat(fit(Map.of("3g.40gb", 1, "2g.20gb", 2))).hasValue(List.of("3g.40gb@4", "2g.20gb@0", "2g.20gb@2"));
    }

    @Test
    void keepsTheInstancesThatCanStay() {
        assertThat(fit(Map.of("1g.10gb", 1, "3g.40gb", 1), new MigInstance(7, "1g.10gb", 2, List.of("1g.10gb"))))
                .hasValue(List.of("3g.40gb@4", "1g.10gb@2"));
    }

    @Test
    void givesNoMediaEngineToTwoInstances() {
        var rtx = MigProfile.knownFor(DeviceId.parse("2bb5"));
        var a30 = MigProfile.knownFor(DeviceId.parse("20b7"));

        assertThat(MigGeometry.fit(Map.of("1g.24gb+me.all", 1, "1g.24gb-me", 3), rtx, List.of()))
                .isPresent();
        assertThat(MigGeometry.fit(Map.of("1g.24gb+me.all", 1, "1g.24gb", 1), rtx, List.of()))
                .isEmpty();
        assertThat(MigGeometry.fit(Map.of("1g.6gb+me", 1, "2g.12gb+me", 1), a30, List.of()))
                .isEmpty();
    }

    @Test
    void findsNoWayForWhatCannotFit() {
        assertThat(List.of(
                        Map.of("1g.10gb", 8),
                        Map.of("4g.40gb", 1, "2g.20gb", 2),
                        Map.of("1g.5gb", 1),
                        Map.of("1g.10gb+me", 2)))
                .allSatisfy(wanted -> assertThat(fit(wanted)).isEmpty());
    }
}
