package dev.gpunode.core.plan.partition;

import static org.assertj.core.api.Assertions.assertThat;

import dev.gpunode.api.hardware.DeviceId;
import dev.gpunode.core.nvidia.MigProfile;
import dev.gpunode.core.nvidia.VgpuType;
import java.util.List;
import java.util.Map;
import org.junit.jupiter.api.Test;

class MigBackingTest {
    private static final MigBacking RTX = new MigBacking(
            List.of(type("DC-1-12Q", 47, 2), type("DC-1-12A", 47, 2), type("DC-1-24Q", 47, 1), type("DC-2-24Q", 35, 2)),
            MigProfile.knownFor(DeviceId.parse("2bb5")));

    private static VgpuType type(String name, int profileId, int perInstance) {
        return new VgpuType("NVIDIA " + name, name, 0, new VgpuType.Backing(profileId, perInstance));
    }

    @Test
    void onlyVgpusOfOneSizeAndProfileShareAnInstance() {
        assertThat(RTX.instancesFor(Map.of("DC-1-12Q", 8))).hasValue(Map.of("1g.24gb+gfx", 4));
        assertThat(RTX.instancesFor(Map.of("DC-1-12Q", 1, "DC-1-12A", 1))).hasValue(Map.of("1g.24gb+gfx", 1));
        assertThat(RTX.instancesFor(Map.of("DC-1-12Q", 1, "DC-1-24Q", 1, "DC-2-24Q", 1)))
                .hasValue(Map.of("1g.24gb+gfx", 2, "2g.48gb+gfx", 1));
    }

    @Test
    void anAttributeThatTheTypeLacksChoosesAVariantOfItsProfile() {
        var a100 = new MigBacking(List.of(type("A100-1-5C", 19, 1)), MigProfile.knownFor(DeviceId.parse("20b0")));
        assertThat(a100.instancesFor(Map.of("A100-1-5CME", 1, "A100-1-5C", 2)))
                .hasValue(Map.of("1g.5gb+me", 1, "1g.5gb", 2));
    }

    @Test
    void nothingIsGuessedForATypeThatTheGpuHasNotDescribed() {
        var fromSysfs = new MigBacking(List.of(new VgpuType("NVIDIA DC-1-12Q", "1", 8, null)), RTX.profiles());
        assertThat(fromSysfs.isNeededBy("DC-1-12Q")).isTrue();
        assertThat(fromSysfs.instancesFor(Map.of("DC-1-12Q", 8))).isEmpty();
    }
}
