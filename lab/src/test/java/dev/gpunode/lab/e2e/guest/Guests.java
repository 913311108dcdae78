package dev.gpunode.lab.e2e.guest;

import dev.gpunode.lab.e2e.controlplane.ControlPlane;
import java.nio.file.Path;
import java.util.Map;
import org.apache.commons.io.FileUtils;

/** Boots guests for tests. Each one's console stays in {@code lab/target/guests/NAME}. */
public final class Guests {
    private Guests() {}

    public static Guest boot(String name, GuestOptions options) {
        return Guest.boot(image(), options, directory(name));
    }

    /** Its agent comes from the image that {@code make image} left unpacked. */
    public static GuestNode join(
            ControlPlane plane, String name, Map<String, String> labels, GuestOptions options, String setup) {
        return GuestNode.start(
                plane, new GuestNode.Spec(name, labels, image(), options, rootfs(), directory(name), setup));
    }

    public static Path rootfs() {
        return source("target/image/rootfs");
    }

    private static GuestImage image() {
        return GuestImage.build(source("lab/kernel"));
    }

    private static Path directory(String name) {
        var directory = source("lab/target/guests/" + name);
        FileUtils.deleteQuietly(directory.toFile());
        return directory;
    }

    private static Path source(String path) {
        return Path.of(System.getProperty("gpunode.source"), path);
    }
}
