package dev.gpunode.lab.e2e.local;

import dev.gpunode.core.input.BadInputException;
import dev.gpunode.lab.simulator.host.Cure;
import dev.gpunode.lab.simulator.host.Xid;
import org.jspecify.annotations.Nullable;
import picocli.CommandLine.Command;
import picocli.CommandLine.Mixin;
import picocli.CommandLine.Model.CommandSpec;
import picocli.CommandLine.Option;
import picocli.CommandLine.Parameters;
import picocli.CommandLine.Spec;

@Command(
        name = "host",
        description =
                "Shows a node's simulated host as JSON, reboots it, unplugs or plugs in a card, or breaks or repairs a GPU.")
public final class SimulatedHostCommand implements Runnable {
    private static final String ACTIONS = "show, reboot, detach, attach, xid or service";

    @Spec
    private CommandSpec spec;

    @Mixin
    private DirOption dir;

    @Parameters(index = "0", paramLabel = "NODE", description = "The node's name.")
    private String node;

    @Parameters(index = "1", paramLabel = "ACTION", description = ACTIONS + ".")
    private String verb;

    @Parameters(
            index = "2",
            arity = "0..1",
            paramLabel = "ADDRESS",
            description = "For detach, attach, xid and service: a GPU's PCI address, such as 0000:41:00.0.")
    private String address = "";

    @Parameters(
            index = "3",
            arity = "0..1",
            paramLabel = "CODE",
            description = "For xid: the number of the Xid, such as 48.")
    private String code = "";

    @Option(
            names = "--until",
            paramLabel = "CURE",
            description =
                    "For xid: keeps the GPU broken until a reset, reboot or service. Default: what that Xid usually needs.")
    private @Nullable String until;

    @Override
    public void run() {
        var action = switch (verb) {
            case "show" -> Control.Action.HOST_SHOW;
            case "reboot" -> Control.Action.HOST_REBOOT;
            case "detach" -> Control.Action.HOST_DETACH;
            case "attach" -> Control.Action.HOST_ATTACH;
            case "xid" -> Control.Action.HOST_XID;
            case "service" -> Control.Action.HOST_SERVICE;
            default -> throw new BadInputException("A host has no action '" + verb + "'. Use " + ACTIONS);
        };
        boolean needsAddress = action != Control.Action.HOST_SHOW && action != Control.Action.HOST_REBOOT;
        if (needsAddress == address.isEmpty()) {
            throw new BadInputException(
                    verb + (needsAddress ? " needs a GPU's PCI address, such as 0000:41:00.0" : " takes no address"));
        }
        if (action != Control.Action.HOST_XID && (!code.isEmpty() || until != null)) {
            throw new BadInputException(verb + " takes neither a code nor --until");
        }
        var answer = Control.send(dir.directory(), action, node, action == Control.Action.HOST_XID ? fault() : address);
        if (!answer.isEmpty()) {
            spec.commandLine().getOut().println(answer);
        }
    }

    /** The code, the cure and the address, with spaces between them. */
    private String fault() {
        if (!code.matches("[0-9]{1,9}")) {
            throw new BadInputException("xid needs the number of an Xid after the address, such as 48"
                    + (code.isEmpty() ? "" : ", not '" + code + "'"));
        }
        var xid = new Xid(address, Integer.parseInt(code));
        var cure = until == null
                ? xid.usualCure()
                : switch (until) {
                    case "reset" -> Cure.RESET;
                    case "reboot" -> Cure.REBOOT;
                    case "service" -> Cure.SERVICE;
                    default ->
                        throw new BadInputException("--until takes reset, reboot or service, not '" + until + "'");
                };
        return xid.code() + " " + cure + " " + address;
    }
}
