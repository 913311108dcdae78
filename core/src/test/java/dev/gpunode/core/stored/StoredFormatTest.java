package dev.gpunode.core.stored;

import static org.assertj.core.api.Assertions.assertThat;

import java.util.List;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

public class StoredFormatTest {
    public record Wait(int seconds) {}

    /** Version 1 had "mins", version 2 "minutes", and version 3 has "seconds". */
    private static final StoredFormat<Wait> FORMAT = new StoredFormat<>(
            Wait.class,
            List.of(
                    json -> json.set("minutes", json.required("mins")),
                    json -> json.put("seconds", 60 * json.required("minutes").asInt())
                            .remove(List.of("mins", "minutes"))));

    @ParameterizedTest
    @ValueSource(
            strings = {
                "{\"formatVersion\":1,\"mins\":2}",
                "{\"formatVersion\":2,\"minutes\":2}",
                "{\"formatVersion\":3,\"seconds\":120}"
            })
    void eachVersionPassesThroughTheLaterMigrationsInOrder(String text) {
        assertThat(FORMAT.read(text).readable().map(FORMAT::write)).contains("{\"formatVersion\":3,\"seconds\":120}");
    }

    @Test
    void aNewerVersionIsCalledNewer() {
        assertThat(FORMAT.read("{\"formatVersion\":4,\"seconds\":1}"))
                .isEqualTo(new Stored.Unreadable<>("has format version 4, and this release reads up to 3"));
    }

    @ParameterizedTest
    @ValueSource(
            strings = {
                "{\"formatVersion\":0,\"mins\":2}",
                "{\"formatVersion\":-1,\"mins\":2}",
                "{\"formatVersion\":\"1\",\"mins\":2}",
                "{\"formatVersion\":1,\"seconds\":2}",
                "{\"formatVersion\":1,\"mins\":2,\"hours\":1}"
            })
    void aVersionThatNeverExistedOrDoesNotFitItsContentIsCorrupt(String text) {
        assertThat(FORMAT.read(text))
                .isInstanceOfSatisfying(
                        Stored.Unreadable.class,
                        bad -> assertThat(bad.problem()).startsWith("is corrupt"));
    }
}
