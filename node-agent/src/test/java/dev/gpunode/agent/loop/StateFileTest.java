package dev.gpunode.agent.loop;

import static dev.gpunode.agent.StoredSamples.sample;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.gpunode.agent.host.HostFiles;
import dev.gpunode.agent.host.HostTree;
import dev.gpunode.agent.host.HostWriter;
import dev.gpunode.agent.host.MountedFiles;
import dev.gpunode.core.agent.AgentCheckpoint;
import dev.gpunode.core.agent.Writes;
import dev.gpunode.core.plan.step.HostWrite;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.attribute.PosixFilePermissions;
import java.util.List;
import java.util.Optional;
import java.util.concurrent.CompletableFuture;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

class StateFileTest {
    @TempDir
    Path root;

    private final Claims claims = new Claims();
    private Path file;
    private StateFile state;

    @BeforeEach
    void emptyHost() {
        file = root.resolve(AgentCheckpoint.PATH);
        state = new StateFile(new MountedFiles(root), claims);
    }

    private void leave(String text) throws IOException {
        new HostTree(root).file(AgentCheckpoint.PATH, text);
        Files.setPosixFilePermissions(file, PosixFilePermissions.fromString("rw-r--r--"));
    }

    private String mode() throws IOException {
        return PosixFilePermissions.toString(Files.getPosixFilePermissions(file));
    }

    @Test
    void savesForRootAloneAndOnlyWithTheClaimOnTheHost() throws IOException {
        var checkpoint =
                AgentCheckpoint.read(sample("mirror-2.json")).readable().orElseThrow();
        claims.onClaim = () -> {
            throw HostFiles.unreadable("another gpunode agent is running on this host");
        };
        assertThatThrownBy(() -> state.save(checkpoint)).isInstanceOf(UncheckedIOException.class);
        assertThat(file).doesNotExist();

        claims.onClaim = () -> {};
        state.save(checkpoint);
        state.save(checkpoint);
        assertThat(AgentCheckpoint.FORMAT.read(Files.readString(file)).readable())
                .contains(checkpoint);
        assertThat(mode()).isEqualTo("rw-------");
        assertThat(claims.count).isEqualTo(1);
    }

    @Test
    void deletesItsDirectoryOnlyIfNothingElseIsInIt() throws IOException {
        leave("{}");
        var marker = Files.createFile(file.resolveSibling("unattended"));
        state.delete();
        assertThat(file).doesNotExist();
        assertThat(marker).exists();

        Files.delete(marker);
        state.delete();
        assertThat(file.getParent()).doesNotExist();
    }

    @Test
    void removesTheValuesOfVariablesFromWhatTheEarlierAgentWroteLast() throws IOException {
        var old = sample("mirror-1.json");
        leave(old);
        claims.onClaim = () -> new HostTree(root).file(AgentCheckpoint.PATH, old.replace("1764583200", "written-last"));

        state.secureOnce();

        assertThat(old).contains("\"value\":\"b\"");
        assertThat(Files.readString(file)).doesNotContain("\"value\":\"b\"").contains("written-last");
        assertThat(mode()).isEqualTo("rw-------");
    }

    @Test
    void onlyChangesTheModeOfAFileThatHasNoValuesOrCannotBeRead() throws IOException {
        for (var text : List.of(
                sample("mirror-2.json"),
                sample("mirror-1.json")
                        .replace("\"formatVersion\":1,\"history\"", "\"formatVersion\":99,\"history\""))) {
            leave(text);
            new StateFile(new MountedFiles(root), claims).secureOnce();
            assertThat(file).hasContent(text);
            assertThat(mode()).isEqualTo("rw-------");
        }
    }

    @Test
    void securingLeavesANewHostAloneAndHappensOnce() throws IOException {
        state.secureOnce();
        assertThat(root).isEmptyDirectory();
        assertThat(claims.count).isZero();

        leave(sample("mirror-1.json"));
        state.secureOnce();
        assertThat(mode()).isEqualTo("rw-r--r--");
    }

    private static final class Claims implements HostWriter {
        Runnable onClaim = () -> {};
        int count;

        @Override
        public boolean hasClaim() {
            return count > 0;
        }

        @Override
        public void claim() {
            onClaim.run();
            count++;
        }

        @Override
        public CompletableFuture<Writes.Result> start(HostWrite write) {
            throw new AssertionError("the state file needs no child process");
        }

        @Override
        public Writes.Result reboot() {
            throw new AssertionError("the state file needs no reboot");
        }

        @Override
        public Optional<Writes.InFlight> inherited() {
            return Optional.empty();
        }
    }
}
