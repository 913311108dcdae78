package dev.gpunode.agent.host;

import static org.assertj.core.api.Assertions.assertThat;

import java.io.IOException;
import java.io.UncheckedIOException;
import java.nio.file.Files;
import java.nio.file.Path;

/** Writes a host's files into a directory. They are plain files, so nothing reacts to a write. */
public record HostTree(Path root) {
    public HostTree file(String path, String text) {
        try {
            Files.createDirectories(root.resolve(path).getParent());
            Files.writeString(root.resolve(path), text + "\n");
            return this;
        } catch (IOException e) {
            throw new UncheckedIOException(e);
        }
    }

    public HostTree link(String path, String target) {
        try {
            Files.createDirectories(root.resolve(path).getParent());
            Files.deleteIfExists(root.resolve(path));
            Files.createSymbolicLink(root.resolve(path), Path.of(target));
            return this;
        } catch (IOException e) {
            throw new UncheckedIOException(e);
        }
    }

    /** Creates a named pipe and returns its path. Opening one end blocks until the other is open. */
    public Path fifo(String path) throws IOException, InterruptedException {
        var fifo = root.resolve(path);
        Files.createDirectories(fifo.getParent());
        assertThat(new ProcessBuilder("mkfifo", fifo.toString()).start().waitFor())
                .isZero();
        return fifo;
    }

    /** A null driver or group is left out. */
    public HostTree device(String address, String id, String classCode, String driver, Integer group) {
        var directory = "sys/bus/pci/devices/" + address + "/";
        file(directory + "vendor", "0x" + id.substring(0, 4))
                .file(directory + "device", "0x" + id.substring(5))
                .file(directory + "class", "0x" + classCode);
        if (driver != null) {
            file("sys/bus/pci/drivers/" + driver + "/bind", "").link(directory + "driver", "../../drivers/" + driver);
        }
        return group == null ? this : link(directory + "iommu_group", "../../../../kernel/iommu_groups/" + group);
    }

    public HostTree process(int pid, String command, String cgroup) {
        return file("proc/" + pid + "/comm", command).file("proc/" + pid + "/cgroup", "0::" + cgroup);
    }
}
