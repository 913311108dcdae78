package dev.gpunode.agent.host;

import dev.gpunode.api.hardware.PciAddress;
import dev.gpunode.core.host.Host;
import dev.gpunode.core.host.PciFunction;
import dev.gpunode.core.host.Sysfs;
import java.util.List;

/** Finds the GPU, if any, that shows the framebuffer console. */
record ConsoleReader(HostFiles files) {
    Host.Console read(List<PciFunction> functions) {
        var consoles = files.list(Sysfs.CONSOLES);
        var attached = consoles.stream().filter(this::isAttached).toList();
        var framebuffer = files.children("sys/class/graphics")
                .filter(path -> path.matches(".*/fb[0-9]+"))
                .findFirst();
        // A copy of a host may lack the consoles. A framebuffer is then assumed to be in use.
        if (attached.isEmpty() && (!consoles.isEmpty() || framebuffer.isEmpty())) {
            return new Host.Console(null, attached);
        }
        var gpus = PciFunction.addresses(
                functions.stream().filter(PciFunction::isGpu).toList());
        // The firmware's framebuffer is a platform device. It is in the memory of the card that the host booted on.
        var booted = gpus.stream().filter(gpu -> isSet(Sysfs.attribute(gpu, "boot_vga")));
        var device = framebuffer.flatMap(path -> files.linkedName(path + "/device"));
        var owner = device.filter(PciAddress::isValid).map(PciAddress::parse).or(booted::findFirst);
        return new Host.Console(owner.filter(gpus::contains).orElse(null), attached);
    }

    private boolean isAttached(String console) {
        var directory = Sysfs.CONSOLES + "/" + console;
        return files.text(directory + "/name").orElse("").contains("frame buffer") && isSet(directory + "/bind");
    }

    private boolean isSet(String attribute) {
        return files.number(attribute).orElse(0) == 1;
    }
}
