package dev.gpunode.agent.health;

import dev.gpunode.agent.host.HostFiles;
import dev.gpunode.api.hardware.PciAddress;
import dev.gpunode.core.health.PcieErrors;
import dev.gpunode.core.host.PciFunction;
import dev.gpunode.core.host.Sysfs;
import java.io.UncheckedIOException;
import java.nio.file.Path;
import java.util.List;
import java.util.Optional;
import java.util.function.Supplier;

/** Reads the error counters and link widths of GPUs and their ports. None of these files blocks while a device is being unbound. */
public record PcieReader(HostFiles files) {
    public PcieErrors read(List<PciFunction> gpus) {
        return gpus.stream()
                .map(PciFunction::address)
                .map(gpu -> PcieErrors.of(
                        gpu, attributes(gpu), portOf(gpu).map(this::attributes).orElse(PcieErrors.Attributes.UNKNOWN)))
                .reduce(PcieErrors.NONE, PcieErrors::and);
    }

    /** A device's directory is inside that of the bridge above it. A device on a root bus has no port. */
    private Optional<PciAddress> portOf(PciAddress gpu) {
        return unlessUnreadable(() -> files.link(Sysfs.DEVICES + "/" + gpu))
                .map(Path::getParent)
                .map(Path::getFileName)
                .map(Path::toString)
                .filter(PciAddress::isValid)
                .map(PciAddress::parse);
    }

    private PcieErrors.Attributes attributes(PciAddress function) {
        return name -> unlessUnreadable(() -> files.text(Sysfs.attribute(function, name)));
    }

    /** Some of these reads fail on a device that has fallen off the bus. That must not keep the agent from repairing it. */
    private static <T> Optional<T> unlessUnreadable(Supplier<Optional<T>> reading) {
        try {
            return reading.get();
        } catch (UncheckedIOException e) {
            return Optional.empty();
        }
    }
}
