package dev.gpunode.lab.e2e.local;

import dev.gpunode.core.input.BadInputException;
import dev.gpunode.lab.simulator.host.Preset;
import java.util.HashSet;
import java.util.List;
import java.util.regex.Pattern;

/** One {@code NAME=PRESET} of the command line. */
record NodeSpec(String name, Preset preset) {
    /** The name is also the value of the hostname label. */
    private static final int MAX_NAME_LENGTH = 63;

    private static final String PART = "[a-z0-9]([-a-z0-9]*[a-z0-9])?";
    private static final Pattern NAME = Pattern.compile(PART + "(\\." + PART + ")*");

    static List<NodeSpec> parseAll(List<String> arguments) {
        var specs = arguments.stream().map(NodeSpec::parse).toList();
        var seen = new HashSet<String>();
        for (var spec : specs) {
            if (!seen.add(spec.name())) {
                throw new BadInputException("Node " + spec.name() + " is given twice. Give each node its own name");
            }
        }
        return specs;
    }

    static void requireValidName(String name) {
        if (name.length() > MAX_NAME_LENGTH || !NAME.matcher(name).matches()) {
            throw new BadInputException(
                    ("'%s' is not a node name. Use up to %d lower-case letters, digits, '-' and '.',"
                                    + " with a letter or digit at each end")
                            .formatted(name, MAX_NAME_LENGTH));
        }
    }

    private static NodeSpec parse(String argument) {
        var parts = argument.split("=", 2);
        if (parts.length != 2) {
            throw new BadInputException("--node takes NAME=PRESET, such as gpu-1=clean, not '" + argument + "'");
        }
        requireValidName(parts[0]);
        return new NodeSpec(parts[0], Preset.named(parts[1]));
    }

    String argument() {
        return name + "=" + preset.label();
    }
}
