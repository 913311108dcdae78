package dev.gpunode.agent.host;

import dev.gpunode.api.hardware.PciAddress;
import dev.gpunode.core.host.Host;
import dev.gpunode.core.host.PciFunction;
import java.util.List;

/** Finds the GPU, if any, that shows the framebuffer console. */
record ConsoleReader(HostFiles files) {
    static final String CONSOLES = "sys/class/vtconsole";

    private static final String FRAMEBUFFERS = "sys/class/graphics";

    Host.Console read(List<PciFunction> functions) {
        var consoles = files.list(CONSOLES);
        var attached = consoles.stream()
                .filter(name ->
                        files.text(CONSOLES + "/" + name + "/name").orElse("").contains("frame buffer"))
                .filter(name -> files.number(CONSOLES + "/" + name + "/bind").orElse(0) == 1)
                .toList();
        var gpus = functions.stream()
                .filter(PciFunction::isGpu)
                .map(PciFunction::address)
                .toList();
        var first = files.list(FRAMEBUFFERS).stream()
                .filter(name -> name.matches("fb[0-9]+"))
                .findFirst();
        // A copy of a host may lack the consoles; a framebuffer is then taken to be in use.
        if (attached.isEmpty() && (!consoles.isEmpty() || first.isEmpty())) {
            return new Host.Console(null, attached);
        }
        // The firmware's framebuffer is a platform device, in the memory of whichever card the host booted on.
        var owner = first.flatMap(name -> files.linkedName(FRAMEBUFFERS + "/" + name + "/device"))
                .filter(device -> device.matches(PciAddress.SYNTAX))
                .map(PciAddress::parse)
                .or(() -> gpus.stream()
                        .filter(gpu -> files.number(PciReader.attribute(gpu, "boot_vga"))
                                        .orElse(0)
                                == 1)
                        .findFirst());
        return new Host.Console(owner.filter(gpus::contains).orElse(null), attached);
    }
}
