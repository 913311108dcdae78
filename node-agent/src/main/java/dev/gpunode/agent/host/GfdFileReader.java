package dev.gpunode.agent.host;

import dev.gpunode.api.node.GpuFeatures;
import dev.gpunode.core.cluster.GfdLabels;
import java.io.UncheckedIOException;
import java.nio.charset.StandardCharsets;
import java.util.Arrays;
import java.util.Optional;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** Reads the file of GPU Feature Discovery. A file that cannot be read leaves the labels as they are, and blocks nothing else. */
public final class GfdFileReader {
    private static final Logger LOG = LoggerFactory.getLogger(GfdFileReader.class);

    private final HostFiles files;

    // The file is read on every pass and rarely changes, so the last result is kept.
    private byte[] content = {};
    private @Nullable GpuFeatures features;
    private @Nullable String problem;

    public GfdFileReader(HostFiles files) {
        this.files = files;
    }

    /** Returns nothing if the file is absent, cannot be read, or has no valid label. */
    public Optional<GpuFeatures> read() {
        try {
            var found = files.head(GfdLabels.FILE, GfdLabels.MAX_FILE_BYTES + 1).flatMap(this::parse);
            problem = null;
            return found;
        } catch (UncheckedIOException e) {
            if (!String.valueOf(e.getMessage()).equals(problem)) {
                problem = String.valueOf(e.getMessage());
                LOG.warn("The GPU labels are not updated: {}", problem);
            }
            return Optional.empty();
        }
    }

    private Optional<GpuFeatures> parse(byte[] bytes) {
        if (bytes.length > GfdLabels.MAX_FILE_BYTES) {
            throw HostFiles.unreadable(
                    files.path(GfdLabels.FILE) + " is longer than 64 KiB; restart GPU Feature Discovery to replace it");
        }
        if (!Arrays.equals(bytes, content)) {
            var labels = GfdLabels.parse(new String(bytes, StandardCharsets.UTF_8));
            content = bytes;
            features = labels.isEmpty() ? null : new GpuFeatures(labels);
        }
        return Optional.ofNullable(features);
    }
}
